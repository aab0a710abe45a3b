"""Lists the words and marks by which a reply states, denies, doubts or corrects an answer.

Every repeat is bounded or possessive, so that no reply makes a search take more than linear time.
"""

import re


def _words(pattern: str) -> re.Pattern[str]:
    """For text in lower case, which is searched three times as fast. `~` is white space."""
    return re.compile(pattern.replace("~", r"[^\S\n]{1,3}"), re.X | re.M)


# Groups repeat inside (?>...), since Python before 3.11.5 gets a possessive group wrong.
_MARK = r"""(?:\\(?:text[a-z]{0,2}|math[a-z]{2}|boxed|displaystyle|left|right|quad)|</?[a-z]{1,6}>
    |[*_`$€£¥"'“”‘’「」【】()（）{}\[\]\\]|[^\S\n])"""
_SOFTENER = r"""(?:(?:the|an?|option|choice|letter|label|answer|therefore|thus|then|hence|so|clearly
    |definitely|probably|most|likely|indeed|actually|really|simply|just|still|about|approx(?:imately)?
    |around|roughly|exactly|equal~to|either|both|options|choices|be|i~think|i~believe)\b|选项)"""
_IT_IS = r"(?:it|that|this)(?:['’]s|~is|~(?:should|must|has~to)~be|~comes~to)"
_OPTION = r"(?:option|choice|letter|label|category|class|response|one|match|statement)s?"

MARKUP = _words(rf"(?>{_MARK}*)")
LEAD_IN = _words(rf"(?>(?:{_MARK}|{_SOFTENER}|[\n:：=≈>,•#]|\\approx|[-–—](?=\s)|[a-z]\s?=)*)")
"""What may stand between a cue and its answer."""
DENIED_LEAD_IN = _words(rf"(?>(?:{_MARK}|{_SOFTENER}|-(?=\w))*)")
LINE_OPENING = _words(rf"(?>(?:{_MARK}|[#>•]|[-+](?=\s)|(?:option|choice)\b)*)")

BOX = re.compile(r"\\(?:boxed|fbox|framebox)\s{0,3}\{|\\[{}]|[{}]")
TAGGED = _words(
    r"(?i)(?:<(?:final_)?answer>|<\|begin_of_box\|>)([^<]{1,400}+)(?:</(?:final_)?answer>|<\|end_of_box)"
)
STATES = _words(
    rf"""
    \b(?:answers?|(?:correct|right|best|final)~(?:{_OPTION}|result|value))\b
        (?:~(?:to|for)~(?!(?:the~\w+~)?(?:part|step))[^\n.:,]{{1,60}}?|~here)?[*_"']{{0,3}}
        (?:~(?:is|are|should~be|must~be|will~be|remains|becomes)\b|\s?[:：=]|~[-–—]~|[^\S\n]?$)
    |\bfinal[ _]answer\b[*_"']{{0,3}}
    |\b(?:respuesta|réponse|resposta|risposta|antwort|ответ)(?:~(?:correct[ae]|corret+a|finale?))?
        (?:~(?:es|est|é|è|ist|lautet)\b|[*\s]{{0,3}}[:—])
    |答案\s?(?:应该?)?[是为為:：]|故选|答え?[はは:：]|正解は|정답은|(?:الجواب|الإجابة)\s?(?:هو|هي|:)|उत्तर\s?(?:है|:)
    """
)
STATES_IN_A_LINE = re.compile(r"(?:####|^a:)(?=[^\n]{1,40}$)", re.M)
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
    |\bclassif(?:y|ied)(?:~\w{{1,20}}){{0,2}}~as\b|类别[:：是]
    """
)
ENDORSES = _words(
    r"""\b(?:is|are)~(?:both~)?(?:(?:the|my|our)~(?:(?:correct|right|best|final|closest)\b|answer)
    |correct\b|(?:right|better|best)\b(?!~\w))|(?<=\)[ ])correct\b"""
)
"""After the answer."""
ANOTHERS = _words(
    r"""\b(?:wrong|incorrect|tempting|common|naive|previous|initial|first|original|earlier|your|their
    |student['’]s|intermediate|other|(?:check|verify|confirm|checking|verifying)~(?:the|our|my|this))~\Z"""
)
"""Before a cue, whose answer is then not the reply's own."""
SUPPOSED = _words(
    r"\b(?:if|whether|unless|suppose|assum\w{1,3}|otherwise|thought|at~first|(?:might|may|some)~\w+)\b"
)
NO_ANSWER = _words(
    rf"(?>(?:{_MARK}|[\n:])*)(?:none|neither|unknown|undefined|unclear|impossible|not~(?:among|listed))\b"
)

DENIES = _words(
    rf"""(?:\b(?:not|cannot|never|neither|nor|rather~than|instead~of|unlike|rul(?:es?|ing)~out
    |eliminat(?:e|ing)|(?:less|more|fewer|greater)~than)
    |n['’]t)\b(?:~(?:think|know~if|know~whether)~(?:{_IT_IS}|the~answer~is))?
    |\bnon(?=[- ])|不是|不属于|非|不"""
)
REJECTS = _words(
    r"""\b(?:is|are)(?:~(?:also~|both~|clearly~)?(?:wrong|incorrect|ruled~out)
    |~too~(?:low|high|small|large|big)
    |(?:~not|n['’]t)~(?:correct|right|the~(?:answer|correct|right)))\b
    |(?<=%[ ])(?:sure|certain|confiden)"""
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
    |或者?是?)(?>(?:{_MARK}|{_SOFTENER}|,|(?:else|even|is~it|{_IT_IS})\b|[a-z]\s?=)*)\Z"""
)
AND = _words(
    rf"""(?>{_MARK}*)(?:(?:[a-z]{{1,12}}\b(?>{_MARK}*))??,?(?>{_MARK}*)(?:and|to|&)|[/–、和+-])
    (?>(?:{_MARK}|{_SOFTENER})*)"""
)
TIES = _words(r"\b(?:or|and)\b|[或和]")
LISTS = _words(rf"(?>{_MARK}*)(?:[,;，]|[.?]?\s|)(?>(?:{_MARK}|[\n•]|-~|\d\d?[.)]~)*)")
GOES_ON = _words(rf"(?>{_MARK}*)(?!(?:and|or|are|because|since|as)\b)([^\W\d_]++)")
"""After a mention, the word with which its own clause goes on."""
VERB = _words(r"is|was|has|would|does|did|can|will|fails|lacks|only|\w+[^s]ed")

SENTENCE_END = re.compile(r"[.!?][*_\"”')]{0,3}(?=\s|\Z)|[\n。！？]")
CLOSES_SENTENCE = _words(rf"(?>{_MARK}*)(?:[.!。！](?!\w)|[。！]|$)")
CLOSES_CLAUSE = _words(
    rf"[)）]|(?>{_MARK}*)(?:[.!,;:。！，：]|[-–—]\s|$|(?:because|since|as)\b)|[*_]*+~\("
)
REASON = _words(r"\b(?:because|since|given|which|whereas|while|although|assuming|if)\b|因为")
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

NEXT_QUESTION = _words(r"^[*#\[ ]{0,5}(?:question|q|problem|human|user)\s?\d{0,3}[*]{0,2}[:\]]")
ASIDE = _words(
    r"""(?:^|(?<=[.!]\s))[*#(_ ]{0,5}(?:(?:note|explanation|reason(?:ing)?|check|verification
    |confidence|source|p\.?s\.?)[*]{0,2}(?::|$)|(?:this|that)(?:~is|['’]s)~because|note~that
    |to~(?:check|verify)|let~me~know|(?:i~)?hope~th)"""
)
_SECOND_THOUGHT = r"""(?:wait|actually|sorry|oops|hmm+|hold~on|correction|scratch~that|or~rather
    |on~(?:second~thoughts?|reflection)|no(?=\s?[,.!—–-]))"""
HESITATES = _words(rf"\b(?:{_SECOND_THOUGHT}|i~meant?|make~that|my~mistake)\b|不对|更正")
REVISES = _words(
    rf"""\b(?:i~meant?|make~that|should~be)\b|应该是|更正
    |(?:\b{_SECOND_THOUGHT}|\b(?:so|think)|[.,;:!—–…])[,\s]{{0,3}}{_IT_IS}\b"""
)
"""Counts once the reply has hesitated."""
OVERRULES = _words(
    rf"""(?:\b(?:{_SECOND_THOUGHT}|(?:but|however),?~{_IT_IS}|{_IT_IS}~actually)\b)[.!…—–-]{{0,3}}"""
)
"""Counts where the answer closes the clause."""
RECONSIDERS = _words(
    r"\blet(?:~me|['’]s)~(?:re-?(?:compute|calculate|consider|do|think|count)|try~again|start~over)"
)
WITHDRAWS = _words(
    rf"""\b(?:wait\W{{1,3}}no\b|no\W{{1,3}}wait|oops|scratch~that|correction:|my~mistake|i~was~wrong
    |i~(?:made~an?~(?:\w+~)?(?:mistake|error)|mis(?:read|counted|calculated))
    |{_SECOND_THOUGHT}\W{{1,3}}(?:i~forgot|{_IT_IS}~(?:wrong|incorrect|not~(?:right|correct))))"""
)

EQUALS = _words(r"[=≈]|\\approx")
OPENS_ASIDE = re.compile(r"(?<![\\=+*/×-])\s[(（]|（")
ONLY_A_UNIT = _words(rf"(?>{_MARK}*)(?:[a-z]{{1,20}})?\.?\s?$")
NOTHING_SAID = _words(rf"(?>(?:{_MARK}|[.,;\n]|\b(?:the|or|and)\b)*)(?:\\boxed\{{)?")
ENDS = _words(rf"(?>(?:{_MARK}|[.!。！\n])*)")
ENDS_LINE = _words(rf"(?>{_MARK}*)\.?$")
THEN_EXPLAINS = _words(
    rf"(?>{_MARK}*)(?:[.!。](?!\w)|,?\s?(?:because|since)\b|(?:[a-z]{{1,20}}(?>{_MARK}*))?\.?\n\n|$)"
)
ITEM = _words(rf"\n(?>(?:{_MARK}|[-•])*)\Z")
OPENS_BOLD = re.compile(r"(?<![\w*])\*\*(?:option )?[$€£¥(\\]{0,2}\Z")
CLOSES_BOLD = re.compile(r"[^\d*\n:]{0,30}\*\*(?!:)")
SETS_A_TASK = _words(
    r"""(?i)\b(?:compute|calculate|evaluate|simplify|expand|factor|express|convert|determine|find
    (?!~that)|solve|write|reduce|rationalize)\b(?<!we[ ]find)
    (?>(?:(?!\b(?:is|get|gives)\b)[^.!?=])*)\Z"""
)
"""Before a formula that is the question, whose value may well be the answer."""
