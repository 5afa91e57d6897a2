"""Reading posts and labels as people save them, and writing results."""
