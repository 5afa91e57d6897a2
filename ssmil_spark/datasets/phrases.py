"""What the generated posts are made of. A {slot} takes a random choice from SLOTS or SYMPTOMS."""

SYMPTOMS = (
    *("fever", "headache", "chills", "body aches", "nausea", "sore arm", "sore throat", "rash"),
    *("dizziness", "swelling", "fatigue", "migraine", "muscle pain", "cough", "hives"),
)
SLOTS = {
    "shot": ("flu shot", "flu shot", "flu shot", "flu jab", "flu vaccine", "flu vax"),
    "place": ("at work", "at the pharmacy", "on campus", "at the clinic", "on my lunch break"),
    "when": ("today", "this morning", "all day", "tonight", "since last night", "rn"),
    "limb": ("arm", "arm", "left arm", "shoulder", "whole arm"),
    "hurting": ("sore", "swollen", "killing me", "throbbing", "red and itchy", "numb", "aching"),
    "awful": ("awful", "like garbage", "so sick", "wiped out", "rough", "achy", "feverish"),
    "cause": ("leg day", "moving boxes", "that hangover", "allergy season", "the night shift"),
    "relative": ("my coworker", "my roommate", "my aunt", "the neighbour", "some guy on the bus"),
    "food": ("tacos", "ramen", "pumpkin pie", "cold pizza", "a bagel", "soup", "dumplings"),
    "pastime": ("the game", "that finale", "the new album", "trivia night", "the concert"),
    "chore": ("laundry", "homework", "my inbox", "the commute", "this meeting", "the dishes"),
    "verdict": ("sick", "amazing", "mid", "a mess", "so good", "painful to watch", "unreal"),
    "weather": ("rain", "snow", "wind", "fog", "cold"),
    "serious": (
        *("anaphylaxis", "a seizure", "trouble breathing", "Guillain-Barré", "chest pain"),
        "Bell's palsy",
    ),
}
VACCINATED = (
    "got my {shot} {place}",
    "just got my {shot}",
    "got my flu shot, free sticker and all",
    "finally got a {shot} {place}, took two minutes",
    "had my {shot} today. treating myself to {food}",
    "got the {shot} {place} and didn't even cry",
)
REACTIONS = (
    "my {limb} is {hurting} from that {shot}",
    "{shot} yesterday, {symptom} and {another} today",
    "the {shot} has me feeling {awful}",
    "woke up with {symptom} after the {shot}",
    "can't lift my {limb}, thanks {shot}",
    "nobody warned me about the {symptom} after a {shot}",
    "{symptom} ever since the {shot}, is that normal?",
    "the {shot} got me. {symptom} {when}",
    "no {another} but my {limb} is {hurting} where the needle went in",
    "skipping {pastime}, {symptom} from the {shot}",
)
VAGUE_REACTIONS = (
    "feeling {awful} {when}",
    "{symptom} {when}, going back to bed",
    "that nurse owes me a new {limb}",
    "well that {shot} was a mistake",
)
SERIOUS_REACTIONS = (
    "ended up in the ER with {serious} after my {shot}",
    "doctors think it was {serious} from the {shot}, still feeling {awful}",
    "{symptom} then {serious} after the {shot}. in hospital now",
)
NO_REACTION = (
    "no {symptom}, no {another}, easiest {shot} ever",
    "my {limb} is not {hurting} at all after the {shot}",
    "never had {symptom} from a {shot} and this year is the same",
    "day two after the {shot} and feeling fine",
    "got through the {shot} without {symptom}",
    "didn't get {symptom} this time, good {shot}",
)
OTHER_CAUSES = (
    "my {limb} is {hurting} from {cause}",
    "{cause} has me feeling {awful}",
    "{symptom} {when}, blaming {cause}",
    "feeling {awful} {when}",
    "the dog has {symptom}, off to the vet",
)
HEARSAY = (
    "{relative} swears the {shot} causes {symptom}",
    "does the {shot} give you {symptom}? asking before I go",
    "reminder: free {shot} {place} this week",
    "the leaflet lists {symptom} and {another}, still worth it",
)
CHATTER = (
    "{pastime} was {verdict}",
    "{chore} is killing me {when}",
    "{chore} is such a headache",
    "could really go for {food} {when}",
    "sick of this {weather}",
    "{relative} brought {food} and it was {verdict}",
    "what a shot! {pastime} is {verdict}",
    "no {food} left {place}, tragic",
    "ignoring {chore} for {pastime}",
    "{weather} {when}, staying in with {food}",
    "whole town has playoff fever",
    "who's going to {pastime}? I can't, {chore} again",
    "{pastime} gave me chills",
    "{relative} has been talking about {pastime} {when}",
)
OPENERS = ("ugh", "omg", "ok so", "lol", "tbh", "welp,", "y'all", "honestly", "bruh")
CLOSERS = (
    *("lol", "smh", "fr", "!!", "...", "😩", "😂", "😭", "🙃", "💪", "🙄"),
    *("#mood", "#adulting", "#fluseason"),
)
