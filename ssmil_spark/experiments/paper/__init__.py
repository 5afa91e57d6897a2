"""Section VI of Wang, Zhao and Ye (2018): its tables and figures, measured again."""
