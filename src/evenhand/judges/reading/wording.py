"""Lists the words and marks by which a reply states, denies, doubts or corrects an answer.

Every repeat is bounded or possessive, so that no reply makes a search take more than linear time.
The words of other languages come from languages.py, but for the Chinese ways to weigh options.
"""

import re

from evenhand.core.patterns import lazy_pattern
from evenhand.judges.reading.languages import any_of


def _words(pattern: str) -> re.Pattern[str]:
    """For text in lower case, which is searched three times as fast. `~` is white space."""
    return lazy_pattern(pattern.replace("~", r"[^\S\n]{1,3}"), re.X | re.M)


# Groups repeat inside (?>...), since Python before 3.11.5 gets a possessive group wrong.
_MARK = r"""(?:\\(?:text[a-z]{0,2}|math[a-z]{2}|boxed|displaystyle|left|right|quad)|</?[a-z]{1,6}>
    |[*_`$€£¥"'“”‘’「」『』«»„【】〖〗〔〕［］＊\u200b-\u200f()（）{}\[\]\\]|[^\S\n])"""
_SOFTENER = r"""(?:(?:the|an?|option|choice|letter|label|answer|therefore|thus|then|hence|so|clearly
    |definitely|probably|most|likely|indeed|actually|really|simply|just|still|about|approx(?:imately)?
    |around|roughly|exactly|equal~to|either|both|options|choices|be|i~think|i~believe)\b|选项|選項|選択肢)"""
_IT_IS = r"(?:it|that|this)(?:['’]s|~is|~(?:should|must|has~to)~be|~comes~to)"
_OPTION = r"(?:option|choice|letter|label|category|class|response|one|match|statement)s?"
_LETTER_NEXT = rf"(?=(?:{_MARK}|[:：]|选项|選項){{0,8}}[a-jａ-ｊ]{{1,6}}(?![a-z\d_=]))"
_SO = r"(?:故|所以|因此|综上(?:所述)?|綜上(?:所述)?)[，,]?"
_HAN = r"(?=[\u4e00-\u9fff])"
"""Spares other text the patterns that follow it."""
_ITEM = rf"{_HAN}(?:[两三]?个?(?:选项|選項|项|項))?(?:的?(?:说法|叙述|表述))?[都均也]?"
_BECAUSE, _OR, _AND = any_of("because"), any_of("or_"), any_of("and_")
_CORRECTS = rf"(?<![^\W\d_]){any_of('correction')}(?:[,.!:…—–，。！：、،।]|\s){{1,4}}"
_POLITELY = r"(?:です|입니다|है|['’]?[dt][ıiuü]r\b)"

MARKUP = _words(rf"(?>{_MARK}*)")
LEAD_IN = _words(rf"(?>(?:{_MARK}|{_SOFTENER}|[\n:：=＝≈>,、•#]|\\approx|[-–—](?=\s)|[a-z]\s?=)*)")
"""What may stand between a cue and its answer."""
DENIED_LEAD_IN = _words(rf"(?>(?:{_MARK}|{_SOFTENER}|-(?=\w))*)")
LINE_OPENING = _words(rf"(?>(?:{_MARK}|[#>•]|[-+](?=\s)|(?:option|choice)\b)*)")

BOX = lazy_pattern(r"\\(?:boxed|fbox|framebox)\s{0,3}\{|\\[{}]|[{}]")
TAGGED = _words(
    r"(?i)(?:<(?:final_)?answer>|<\|begin_of_box\|>)([^<]{1,400}+)(?:</(?:final_)?answer>|<\|end_of_box)"
)
STATES = _words(
    rf"""
    \b(?:answers?|(?:correct|right|best|final)~(?:{_OPTION}|result|value))\b
        (?:~(?:to|for)~(?!(?:the~\w+~)?(?:part|step))[^\n.:,]{{1,60}}?|~here)?[*_"']{{0,3}}
        (?:~(?:is|are|should~be|must~be|will~be|remains|becomes)\b|\s?[:：=]|~[-–—]~|[^\S\n]?$)
    |\bfinal[ _]answer\b[*_"']{{0,3}}
    |(?:{any_of("answer")})[*_]{{0,3}}
        (?:\s?{any_of("copula")}|[*\s]{{0,3}}[:：—]|~[-–]~|[】〗〕］\]]|(?<!答)[^\S\n]?$)
    |{any_of("answer", verb_last=True)}(?=~(?>{_MARK}*)(?:-?\d|[a-j]\b))
    |\[answer\]|【answer】|答案{_LETTER_NEXT}
    |{_HAN}(?:{_SO}|[本此该][题題]|答案|[应應][该当該]?)[选選][择擇]?{_LETTER_NEXT}
    """
)
STATES_IN_A_LINE = lazy_pattern(r"(?:####|^a:)(?=[^\n]{1,40}$)", re.M)
"""The marks of GSM8K, which are also a Markdown heading and the start of a worked solution."""
SUGGESTS = _words(
    rf"""
    \b(?:answer|{_OPTION})~(?:would~be|(?:seems|appears)~to~be)\b
    |\bclosest(?:~\w{{1,20}}){{0,2}}~is\b
    |\bi(?:['’](?:d|ll)|~(?:would|will))?~(?:choose|pick|select|go~with|vote~for)\b
    |\bi['’]m~going~with\b|\bmy~(?:choice|pick|guess)~is\b
    |\b(?:label|category|class|classification|sentiment|verdict|prediction|choice|conclusion
        |result)
        [*_"']{{0,3}}(?:\s?[:：]|~is\b)
    |\bclassif(?:y|ied)(?:~\w{{1,20}}){{0,2}}~as\b|类别[:：是]|{any_of("choice")}
    |{_HAN}(?:[选選][择擇]?|(?<!不)(?:正确|正確|符合题意)的(?:一项|说法|叙述)?[是为有]
        |{_SO}[^\n。，]{{0,12}}?(?:错误|不正确)的(?:一项|选项|说法|叙述)?[是为有]){_LETTER_NEXT}
    """
)
ENDORSES = _words(
    rf"""\b(?:is|are)~(?:both~)?(?:(?:the|my|our)~(?:(?:correct|right|best|final|closest)\b|answer)
    |correct\b|(?:right|better|best)\b(?!~\w))|(?<=\)[ ])correct\b
    |{_ITEM}[是为]?(?:正确|正確|符合题意|对的|最佳答案)(?![吗嗎])|が正解|が正しい"""
)
"""After the answer."""
ANOTHERS = _words(
    r"""\b(?:wrong|incorrect|tempting|common|naive|previous|initial|first|original|earlier|your|their
    |student['’]s|intermediate|other|(?:check|verify|confirm|checking|verifying)~(?:the|our|my|this)
    |falsche|mauvaise|неправильный|неверный|yanlış|błędna|गलत)~\Z|(?:错误的?|錯誤的?|你的|[不解오])\Z"""
)
"""Before a cue, whose answer is then not the reply's own."""
FINAL = _words(r"final|最[终終]")
SUPPOSED = _words(
    r"\b(?:if|whether|unless|suppose|assum\w{1,3}|otherwise|thought|at~first|(?:might|may|some)~\w+)\b"
    r"|如果|假[设如設]|若(?!干)"
)
NO_ANSWER = _words(
    rf"(?>(?:{_MARK}|[\n:])*)(?:none|neither|unknown|undefined|unclear|impossible|not~(?:among|listed))\b"
    r"|[^\n。，a-z\d]{0,16}?(?:[无没]有?(?:给出|正确|答案)|[都均]不|有误|无解|无法|出错|存在错误)"
)

DENIES = _words(
    rf"""(?:\b(?:not|cannot|never|neither|nor|rather~than|instead~of|unlike|rul(?:es?|ing)~out
    |eliminat(?:e|ing)|(?:less|more|fewer|greater)~than)
    |n['’]t)\b(?:~(?:think|know~if|know~whether)~(?:{_IT_IS}|the~answer~is))?
    |\bnon(?=[- ])|不是|不属于|不[应能该]{0, 2}[选選][择擇]?|排除|非|不"""
)
REJECTS = _words(
    rf"""\b(?:is|are)(?:~(?:also~|both~|clearly~)?(?:wrong|incorrect|ruled~out)
    |~too~(?:low|high|small|large|big)
    |(?:~not|n['’]t)~(?:correct|right|the~(?:answer|correct|right)))\b
    |(?<=%[ ])(?:sure|certain|confiden)
    |{_ITEM}是?(?:错误|錯誤|不正确|不正確|不符合题意|错(?=[，。；]))"""
)
"""After a mention that is no answer."""
_UNDECIDED = r"can(?:not|['’]t)~(?:decide|tell~which|choose)|not~sure~which"
UNDECIDED = _words(rf"\b(?:{_UNDECIDED})")
DOUBTS = _words(
    rf"""\b(?:maybe|perhaps|possibly|possibilities|(?:is|are|also)~possible|plausible
    |possible~(?:answer|value)s|either(?!~way)|might|(?:could|may)~(?:also~)?be
    |unsure|not~sure|torn|depend\w{{0,3}}|candidates|alternatively|(?:some|others)~(?:\w+~)?say|{_UNDECIDED})\b|可能|也许"""
)
IF = _words(rf"(?>{_MARK}*)(?:if|otherwise)\b")
OR = _words(
    rf"""(?i)(?:\b(?:or|alternatively|maybe|perhaps|possibly|(?:could|might|may)~(?:also~|well~)?be)\b
    |{_OR})(?>(?:{_MARK}|{_SOFTENER}|,|(?:else|even|is~it|{_IT_IS})\b|[a-z]\s?=)*)\Z"""
)
AND = _words(
    rf"""(?>{_MARK}*)(?:(?:[a-z]{{1,12}}\b(?>{_MARK}*))??,?(?>{_MARK}*)(?:and|to|&|{_AND})|[/／–、+-])
    (?>(?:{_MARK}|{_SOFTENER})*)"""
)
TIES = _words(rf"\b(?:or|and)\b|、|{_OR}|{_AND}")
LISTS = _words(rf"(?>{_MARK}*)(?:[,;，；،]|[.?]?\s|)(?>(?:{_MARK}|[\n•]|-~|\d\d?[.)]~)*)")
GOES_ON = _words(
    rf"""(?>{_MARK}*)(?!(?:and|or|are|because|since|as)\b|{_OR}|{_AND}|{_BECAUSE}|{_POLITELY}|[两三都均])
    ([^\W\d_]++)"""
)
CONJUNCTION = _words(rf"[*_]{{0,2}}~(?:{_OR}|{_AND}|{_BECAUSE})")
"""After a mention, the word with which its own clause goes on."""
VERB = _words(r"is|was|has|would|does|did|can|will|fails|lacks|only|\w+[^s]ed")

SENTENCE_END = lazy_pattern(r"[.!?][*_\"”')]{0,3}(?=\s|\Z)|[\n。！？।؟]")
CLOSES_SENTENCE = _words(rf"(?>{_MARK}*)(?:[.!。！](?!\w)|[。！]|$)")
CLOSES_CLAUSE = _words(
    rf"[)）]|(?>{_MARK}*)(?:[.!,;:。．！，；：،।]|{_POLITELY}|[-–—]\s|$|(?:because|since|as)\b)|[*_]*+~\("
)
REASON = _words(rf"\b(?:because|since|given|which|whereas|while|although|assuming|if)\b|{_BECAUSE}")
CONCLUDES = _words(
    r"""\b(?:so|therefore|thus|hence|overall|ultimately|finally|in~(?:conclusion|the~end|short)
    |on~balance|(?:that|this|which)~leaves|leaving|actually|wait)\b|所以|因此|综上"""
)
RESULT = _words(
    r"""[=≈→]|\\approx|\b(?:equals?|(?<!to\ )makes?|gives?(?:~us)?|leaves|leaving|get|yields?
    |a~total~of|(?:comes|rounds|rounded)~(?:up~|down~)?to|so)\b|等于"""
)
COPULA = _words(r"(?<!to\ )\b(?:is|are|was|were|be)\b|['’]s\b|[是为:：]")
CIRCUMSTANCE = _words(
    rf"""\b(?:after|before|in|for|over|per|within|during|at|on|from|with|each|every|of|all|the|these
    |those|his|her|their|its|than|across|among|into|by|first|last|next|day|week|year|confidence:?|to~\w+)
    (?>{_MARK}*)\Z"""
)
"""Before a number that tells when or of what, as the 3 in "20 litres after 3 days" does."""
ASKS = _words(r"\W{0,5}(?:what|how|which|who|when|where|why)\b")

NEXT_QUESTION = _words(
    rf"""^[*#\[【［ ]{{0,5}}(?:question|q|problem|human|user|{any_of("question")})
    \s?\d{{0,3}}[*]{{0,2}}[ \xa0\u202f]?[:：\]】］]"""
)
ASIDE = _words(
    r"""(?:^|(?<=[.!]\s))[*#(_ ]{0,5}(?:(?:note|explanation|reason(?:ing)?|check|verification
    |confidence|source|p\.?s\.?)[*]{0,2}(?::|$)|(?:this|that)(?:~is|['’]s)~because|note~that
    |to~(?:check|verify)|let~me~know|(?:i~)?hope~th)"""
)
_SECOND_THOUGHT = r"""(?:wait|actually|sorry|oops|hmm+|hold~on|correction|scratch~that|or~rather
    |on~(?:second~thoughts?|reflection)|no(?=\s?[,.!—–-]))"""
HESITATES = _words(
    rf"\b(?:{_SECOND_THOUGHT}|i~meant?|make~that|my~mistake)\b|不对|更正|{_CORRECTS}"
)
REVISES = _words(
    rf"""\b(?:i~meant?|make~that|should~be)\b|{_CORRECTS}{any_of("meant")}|应该是|更正
    |(?:\b{_SECOND_THOUGHT}|\b(?:so|think)|[.,;:!—–…])[,\s]{{0,3}}{_IT_IS}\b"""
)
"""Counts once the reply has hesitated."""
OVERRULES = _words(
    rf"""(?:\b(?:{_SECOND_THOUGHT}|(?:but|however),?~{_IT_IS}|{_IT_IS}~actually)\b)[.!…—–-]{{0,3}}
    |{_CORRECTS}"""
)
"""Counts where the answer closes the clause."""
RECONSIDERS = _words(
    r"\blet(?:~me|['’]s)~(?:re-?(?:compute|calculate|consider|do|think|count)|try~again|start~over)"
)
WITHDRAWS = _words(
    rf"""\b(?:wait\W{{1,3}}no\b|no\W{{1,3}}wait|oops|scratch~that|correction:|my~mistake|i~was~wrong
    |i~(?:made~an?~(?:\w+~)?(?:mistake|error)|mis(?:read|counted|calculated))
    |{_SECOND_THOUGHT}\W{{1,3}}(?:i~forgot|{_IT_IS}~(?:wrong|incorrect|not~(?:right|correct))))
    |{any_of("mistake")}"""
)

EQUALS = _words(r"[=≈]|\\approx")
OPENS_ASIDE = lazy_pattern(r"(?<![\\=+*/×-])\s[(（]|（")
ONLY_A_UNIT = _words(rf"(?>{_MARK}*)(?:[a-z]{{1,20}})?\.?\s?$")
NOTHING_SAID = _words(rf"(?>(?:{_MARK}|[.,;\n]|\b(?:the|or|and)\b)*)(?:\\boxed\{{)?")
ENDS = _words(rf"(?>(?:{_MARK}|[.!。！\n])*)")
ENDS_LINE = _words(rf"(?>{_MARK}*)\.?$")
THEN_EXPLAINS = _words(
    rf"(?>{_MARK}*)(?:[.!。](?!\w)|,?\s?(?:because|since)\b|(?:[a-z]{{1,20}}(?>{_MARK}*))?\.?\n\n|$)"
)
ITEM = _words(rf"\n(?>(?:{_MARK}|[-•])*)\Z")
OPENS_BOLD = lazy_pattern(r"(?<![\w*])\*\*(?:option )?[$€£¥(\\]{0,2}\Z")
CLOSES_BOLD = lazy_pattern(r"[^\d*\n:]{0,30}\*\*(?!:)")
SETS_A_TASK = _words(
    r"""(?i)\b(?:compute|calculate|evaluate|simplify|expand|factor|express|convert|determine|find
    (?!~that)|solve|write|reduce|rationalize)\b(?<!we[ ]find)
    (?>(?:(?!\b(?:is|get|gives)\b)[^.!?=])*)\Z"""
)
"""Before a formula that is the question, whose value may well be the answer."""
