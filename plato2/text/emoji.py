"""Emoji as the words that people mean by them. A sentence encoder cannot read them, and their Unicode names mislead:
"face with tears of joy" sounds sad."""

import re

MEANINGS = {
    "😂🤣😹": "haha, laughing, so funny",
    "😆😄😁😀😃😸": "happy, laughing",
    "😊☺🙂😺😌": "happy, smiling",
    "😅": "haha, awkward",
    "😉😜😝😛😋🤪": "playful, just kidding",
    "🙃😏😼": "smug, teasing",
    "🤭": "giggling",
    "😍🥰😻💘💝💖💗💓💞💕💟❣❤♥🧡💛💚💙💜🤎🖤🤍🩷🩵🫶🫰🤟": "love you",
    "😘😗😚😙😽💋": "kiss, love you",
    "🤗🫂": "hug",
    "🤩": "wow, amazing",
    "😎": "cool",
    "😇": "innocent, angel",
    "🥳🎉🎊🍾🥂🎈🙌": "hooray, congratulations, celebrating",
    "🎂": "happy birthday",
    "🎁": "a gift",
    "🧧": "red packet, money",
    "👍": "great, thumbs up",
    "👌✅✔☑🆗": "ok, yes",
    "👏": "well done, applause",
    "💯🔥": "awesome, great",
    "✨🌟": "wonderful",
    "💪✊👊": "you can do it, stay strong",
    "✌": "yay, victory",
    "🤞🍀": "good luck",
    "🙏": "thank you, please",
    "🤝": "deal, agreed",
    "🫡": "yes sir, got it",
    "👋🙋": "hello, bye",
    "🌹💐": "flowers for you, thanks",
    "😭": "crying, so sad",
    "😢😿😥": "sad, crying",
    "😞😔☹🙁😟😓": "sad, disappointed",
    "💔": "heartbroken, sad",
    "🥺": "please, begging",
    "🥹🥲": "touched, moved",
    "😩😫😣😖": "frustrated, tired",
    "😡😠🤬👿💢😾🖕": "angry",
    "😤": "annoyed, hmph",
    "🙄😒": "annoyed, whatever",
    "😑😐😶🫥": "speechless",
    "🤦": "facepalm, speechless",
    "🤷": "shrug, I don't know",
    "🤔🧐🤨": "hmm, thinking",
    "😕❓❔⁉": "confused, what?",
    "😮😯😲🤯😦😧🙀": "wow, shocked",
    "😱😨😰": "scared, shocked",
    "😳🙈🫣": "embarrassed, shy",
    "😬": "awkward, nervous",
    "😴💤🛌": "sleeping, good night",
    "🥱😪": "sleepy, tired",
    "🌙🌛🌜": "good night",
    "🌞☀🌅": "good morning, sunny",
    "🤤": "yummy, hungry",
    "🤢🤮": "disgusting",
    "🤒🤕😷🤧": "feeling sick",
    "😵🫠🥴": "dizzy, overwhelmed",
    "🥵": "so hot",
    "🥶": "so cold",
    "💀": "haha, hilarious",
    "🤡": "clown, silly",
    "😈": "mischievous",
    "💩👎": "bad, dislike",
    "❌🙅🚫": "no",
    "🙇": "sorry, bowing",
    "🤫🤐": "shh, secret",
    "👀🍿🍉": "watching, curious",
    "🤑💰💸💵": "money, rich",
    "🍻🍺": "cheers, beer",
    "🕯": "candle, rest in peace",
}
_BY_EMOJI = {emoji: words for group, words in MEANINGS.items() for emoji in group}
_VARIANTS = re.compile("\u200d[♀♂]|[\ufe0f\U0001f3fb-\U0001f3ff]")  # gender, presentation and skin tone
_MAY_BE_EMOJI = re.compile("[\u203c\u2049\u231a-\u2b55\U0001f000-\U0001faff]")


def emoji_to_words(text: str) -> str:
    """`text` with English words in place of its emoji, each meaning once. Text without any comes back as it is."""
    if not _MAY_BE_EMOJI.search(text):
        return text
    import emoji  # its table takes a tenth of a second to load

    said: set[str] = set()

    def words_for(symbol: str, facts: dict[str, str]) -> str:
        words = _BY_EMOJI.get(_VARIANTS.sub("", symbol)) or _plain_name(facts["en"])
        repeated = words in said
        said.add(words)
        return " " if repeated else f" {words} "

    worded = emoji.replace_emoji(text, words_for)
    return " ".join(worded.split()) if said else text


def _plain_name(name: str) -> str:
    """`:cat_face:` is "cat", and `:person_running_dark_skin_tone:` is "person running"."""
    return re.sub(r"(_(light|medium|dark|medium-\w+?)_skin_tone)+|_face\b", "", name).strip(":").replace("_", " ")
