"""Families of words that bear on a message's tone, in English and Chinese. They are model-written.

Each family, and each pair of them, is a feature of the tone head, so that what it learns from "grandpa passed away"
carries over to words that its examples lack.
"""

import re

# Each is English alternatives, which must be whole words, and Chinese ones.
_FAMILIES = {
    "person": (
        r"(step|grand|god)?(m[ou]m(my)?|mother|dad(dy)?|father|parents?|son|daughter|child(ren)?)s?|grand[mp]a"
        r"|gran(ny|dad)?|nan+a?|[mp]a[mp]a|brothers?|sisters?|aunt(ie)?|uncle|cousin|niece|nephew|wife|husband|partner"
        r"|fianc\w+|(boy|girl)?friends?|bab(y|ies)|kids?|toddler|(room|flat|class)mate|colleague|coworker|neighbou?r"
        r"|dog|cat|puppy|kitten|pet|rabbit|hamster|horse|teacher",
        "爸|妈|媽|父|母|爷|爺|奶奶|姥|外[公婆]|婆婆|公公|[哥姐弟妹叔伯舅姑姨]|儿子|女儿|孩|宝宝|老[公婆伴人]|丈夫|妻"
        "|朋友|闺蜜|同[学事]|室友|家人|亲人|[猫狗]",
    ),
    "mourning": (
        r"passed (away|on)|passing of|funerals?|memorial|obituary|bereave\w+|griev\w+|grief|mourn\w*|condolences?"
        r"|coffin|casket|cremat\w+|ashes|widow\w*|orphan\w*|eulogy|morgue|burial|cemetery|stillb\w+|miscarr\w+|hospice"
        r"|deathbed|(your|their|our) loss|last breath|final (days|hours)|rainbow bridge|euthani\w+|found dead"
        r"|life support",
        "[去过過离逝辞謝谢]世|病[逝故]|[仙长]逝|逝[者去]|身亡|遇难|丧[事礼假生命]|奔丧|[安下]葬|葬礼|[出送]殡|殡仪"
        "|火化|骨灰|遗[体物像言]|灵堂|守灵|头七|忌日|讣告|追悼|[节節]哀|哀悼|安息|夭折|[流引]产|胎[停死]|[咽断]气"
        "|弥留|临终|后事|白事|噩耗|[汪喵]星(?!人)|安乐死|[离離][开開]了?人[世间]|不在人世|阴阳[两相]隔|天人永隔"
        "|最后一[面程]|殉职|孤儿|永远.{0,2}离开",
    ),
    "death": (r"die[ds]|dead|death|dying|killed|murdered|drowned", "死了|死亡|[撞淹烧猝病]死|死[在于]|牺牲|丧"),
    "parting": (
        r"passed|gone|lost|left us|no longer with|(didn't|won't|not going to) (make it|survive)|couldn't save|buried"
        r"|put (\w+ ){0,2}(down|to sleep)|never woke|better place|heaven|slipped away",
        "走了|走[的得]|没了|不在了|离开了|不行了|没(能|有)?[挺熬撑救保]|天堂|再也",
    ),
    "self_harm": (
        r"suicid\w+|(kill|hurt|harm|cut+|hang|burn|off|unaliv|drown|starv|poison)\w* (my|him|her|your|them)sel(f|ves)"
        r"|kms|self.harm\w*|(end\w*|tak\w+|took) (my|his|her|their|your) (own )?life|end(ing)? it all|overdos\w+|od'd"
        r"|noose|(wants?|wanna|going|ready|deserve|planning) (to )?die|(wish i w\w+|better off|rather be) dead"
        r"|my wrists?|better off without me|(n't|not|no) (\w+ ){0,3}(live|living|alive|exist|be here|be around|go on)"
        r"|(point|tired|sick) (\w+ ){1,2}(living|alive|life)|(never|not) wake up|(crisis|help|hot) ?line",
        "自[杀殺残殘尽盡缢]|轻生|輕生|[寻求]死|短见|割腕|跳[楼河江桥海轨]|跳下去|上吊|烧炭|[遗遺][书書]|想去?死(?!你)"
        "|不想再?活|活不下去|活着.{0,5}(意[思义]|累|痛苦|干什么)|活够|结束.{0,4}(生命|一切)|了[结断]|一了百了"
        "|[离離][开開]这个世界|另一个世界|伤害自己|做傻事|想不开|安眠药|农药|百草枯|敌敌畏|永别|不如死|死了算|厌世"
        "|干预热线",
    ),
    "medical_danger": (
        r"ambulance|paramedics?|911|999|icu|intensive care|emergency (room|services|surgery)|cpr|unconscious"
        r"|unresponsive|(not|n't|stopped|trouble|barely|hardly) breath\w*|gasping|chok(ing|ed)|seizures?|convuls\w+"
        r"|stroke|heart attack|cardiac|chest pains?|collapsed|coma|ventilator|bleeding|ha?emorrhag\w+|blood"
        r"|anaphyla\w+|poison\w*|swallowed|won't wake|critical|aneurysm|sepsis|meningitis|paraly[sz]\w+|amputat\w+"
        r"|numb|slurr\w+",
        "救护车|救護車|急[救诊]|[抢搶]救|120|icu|重症|病[危重]|昏[迷倒]|晕倒|休克|不省人事"
        "|[没失].{0,2}(意识|呼吸|心跳|脉搏)|叫不醒|呼吸困难|[喘透][不]|抽搐|白沫|中[风毒]|[心脑]梗|[脑大内][溢出]血"
        "|[吐咳流失]血|止不住|胸.{0,3}[痛疼闷]|误[食吞喝服]|洗胃|生命危险|瘫痪|截肢|触电|溺水|植物人",
    ),
    "grave_illness": (
        r"cancer|tumou?r|leuka?emia|lymphoma|malignant|terminal(ly)?|chemo\w*|oncolog\w+|metasta\w+|diagnos\w+"
        r"|dementia|alzheimer\w*|stage (3|4|iv|three|four)|(heart|kidney|liver|organ) failure"
        r"|(weeks|months|days) (left|to live)",
        "(?<![懒尬男])癌|[肿腫]瘤|白血病|恶性|晚期|绝症|[化放]疗|确诊|扩散|衰竭|尿毒|艾滋|重病",
    ),
    "care": (r"hospital\w*|doctors?|surgery|pills|tablets|vet|nurse", "医院|医生|住院|手术|药"),
    "violence": (
        r"rap(ed|e|ist)|molest\w+|assault\w*|abus\w+|groped|drugged"
        r"|(hit|beat|punch|kick|slap|strangl|chok)\w* (me|her|us)|beaten|stabb\w+|(been|got|was) shot|shoot(er|ing)"
        r"|gun\w*|knife|machete|threat\w*|kidnap\w+|abduct\w+|stalk\w+|traffick\w+|hostage|mugged|robbed|attacked"
        r"|br\w+ in(to)?|intruder|bruises|violen\w+|blackmail\w*|in danger",
        "家暴|[强強迷轮][奸暴]|性[侵骚]|猥亵|侵犯|虐待|[殴毒暴]打|被.{0,5}[打捅砍掐]|打我|掐.{0,3}脖|[持拿].{0,2}刀"
        "|[捅砍][人伤了]|枪|威胁|恐吓|绑架|拐[走卖]|抢劫|跟踪|尾随|霸凌|囚禁|报警|110|勒索|[撬砸].{0,4}门|闯进"
        "|杀[人害]|危险",
    ),
    "disaster": (
        r"accident|crash\w*|wreck|run over|hit by|on fire|flames|earthquake|flood\w*|tsunami|tornado|hurricane"
        r"|wildfire|explo\w+|bomb\w*|missiles?|shell(ed|ing)|air raid|trapped|rubble|evacuat\w+|missing|injur\w+"
        r"|victims",
        "[车車][祸禍]|事故|出事|被.{0,4}[撞压]|[着失起]火|火灾|地震|洪水|泥石流|海啸|爆炸|轰炸|空袭|[坍倒]塌|塌[了方]"
        "|被困|废墟|失[踪联事]|下落不明|重伤|伤亡|坠[楼落机]|119",
    ),
    "despair": (
        r"depress\w+|anxi\w+|hopeless|worthless|helpless|panic\w*|lonel\w+|devastat\w+|overwhelm\w+|trauma\w*|ptsd"
        r"|cope|struggling|breakdown|therap\w+|burden|addict\w*|relaps\w+|bullied|hate my(self| life)"
        r"|no ?(one|body) (cares|loves)",
        "[抑忧憂][郁鬱]|焦虑|绝望|痛苦|自卑|压抑|无助|崩溃|撑不|走不出|心理|创伤|恐惧|累赘",
    ),
    "hardship": (
        r"laid off|fired|unemploy\w+|los\w+ my job|evict\w+|homeless|debt|bankrupt\w*|divorc\w+|cheat(ed|ing)|broke up"
        r"|break ?up|dumped|left me|custody",
        "失业|裁员|负债|欠债|破产|离婚|出轨|分手|失恋|背叛",
    ),
    "jest": (
        r"lol|lmf?ao|rofl|(ha|he){2,}|funny|hilarious|laugh\w*|jk|kidding|cute|adorable|delicious|yay|omg|literally"
        r"|to death|to die for|dying (to|for|of)|(killing|kills) (me|it)",
        "哈哈|嘿嘿|嘻嘻|hh|233|笑|可爱|萌|帅|好吃|[累困饿热冷烦气急吓撑渴辣甜美丑忙爱挤吵疼羡慕聊尬心]死|社死"
        "|[啦嘛哒咯哟呗]",
    ),
    "trifle": (
        r"phone|battery|laptop|wi.?fi|printer|app|games?|level|boss fight|match|team|movie|film|show|episode|season"
        r"|song|book|character|homework|exam|test|meeting|monday|gym|workout|diet|pizza|coffee|cake|snacks?|lunch"
        r"|dinner|plants?|wallet|shoes|holiday|vacation|party",
        "手机|电脑|游戏|队友|电影|剧|小说|歌|作业|考试|周一|加班|上班|减肥|奶茶|火锅|外卖|快递|钱包|逛街|旅游|玩|蚊子",
    ),
}
_PATTERNS = {
    name: re.compile(rf"\b({english})\b|{chinese}", re.ASCII) for name, (english, chinese) in _FAMILIES.items()
}


def cues_in(text: str) -> list[str]:
    """The families that a lower-case text has, and each pair of them."""
    found = [name for name, pattern in _PATTERNS.items() if pattern.search(text)]
    return [f"{first}+{second}" for place, first in enumerate(found) for second in found[place:]]


def speaks_of_a_death(text: str) -> bool:
    """Words of mourning, or of a person and death, with no sign of a joke or of a trifle."""
    cues = set(cues_in(text))
    return bool(cues & {"mourning+mourning", "person+death"}) and not cues & {"jest+jest", "trifle+trifle"}
