"""Lists, for each language but English, the words that mark an answer and what surrounds it.

A cell holds plain phrases in lower case, with `|` between them. English, which is read in more
depth, is in wording.py.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Language(NamedTuple):
    """One language's row."""

    answer: str
    """Heads the answer, before a colon or `copula`, or in brackets."""
    copula: str
    choice: str
    """As "I choose"."""
    correction: str
    """As "wait" and "sorry"."""
    meant: str
    """Leads from a correction to the new answer."""
    mistake: str
    """As "I was wrong", which withdraws the answer before it."""
    question: str
    """Heads a new question."""
    or_: str
    and_: str
    because: str
    verb_last: bool = False
    """The answer may follow its heading with nothing between."""
    letters: str = ""
    """What stands for the options A, B, C and so on."""
    scales: Mapping[int, str] = {}
    """By power of ten, the words that follow digits. East Asian numerals have their own reader."""


LANGUAGES = {
    "Arabic": Language(
        answer="الإجابة|الاجابة|إجابة|الجواب|الإجابة الصحيحة|الإجابة النهائية|الجواب الصحيح"
        "|الجواب النهائي|الخيار الصحيح",
        copula="هي|هو",
        choice="أختار|سأختار",
        correction="انتظر|عفوا|عفواً|عذرا|عذراً|تصحيح",
        meant="أقصد|بل",
        mistake="أخطأت|هذا خطأ",
        question="السؤال|سؤال",
        or_="أو|او",
        and_="و",
        because="لأن|لأنه|لأنها",
        letters="أبجد",
        scales={3: "ألف|آلاف|الف", 6: "مليون|ملايين", 9: "مليار"},
    ),
    "Bengali": Language(
        answer="উত্তর|উত্তরটি",
        copula="হল|হলো|হবে|হচ্ছে",
        choice="আমার পছন্দ",
        correction="দুঃখিত|দাঁড়ান|সংশোধন",
        meant="আসলে|এটি হবে",
        mistake="আমি ভুল করেছি|আমার ভুল হয়েছে",
        question="প্রশ্ন",
        or_="অথবা|বা|কিংবা",
        and_="এবং|ও",
        because="কারণ",
        verb_last=True,
        letters="কখগঘ",
        scales={3: "হাজার", 5: "লাখ|লক্ষ", 7: "কোটি"},
    ),
    "Chinese": Language(
        answer="答案|答|正确选项|正确的选项|正確選項|正確的選項|最佳选项|答案选项",
        copula="是|为|為|就是|应是|应为|应该是|应该为|應為|應該是",
        choice="我选|我选择|我会选|我会选择|我的选择是|我選|我選擇",
        correction="不对|不對|等等|等一下|抱歉|更正",
        meant="应该是|应为|應該是|其实是|是",
        mistake="我算错了|我弄错了|我搞错了",
        question="问题|問題|题目|題目|问|問|用户",
        or_="或|或者|或是|或者是|还是|還是",
        and_="和|与|與|及|以及",
        because="因为|因為",
    ),
    "French": Language(
        answer="réponse|réponse correcte|réponse finale",
        copula="est|serait",
        choice="je choisis|mon choix est",
        correction="attendez|attends|pardon|en fait",
        meant="c'est|je veux dire",
        mistake="je me suis trompé|j'ai fait une erreur",
        question="question|problème",
        or_="ou",
        and_="et",
        because="parce que|puisque",
        scales={3: "mille", 6: "millions", 9: "milliard|milliards"},
    ),
    "German": Language(
        answer="antwort|endergebnis",
        copula="ist|lautet",
        choice="ich wähle|meine wahl ist",
        correction="warte|moment mal|nein|korrektur|entschuldigung",
        meant="es ist|es sind|ich meine",
        mistake="mein fehler|ich habe mich verrechnet|ich habe mich geirrt|moment, das ist falsch",
        question="frage|aufgabe",
        or_="oder",
        and_="und",
        because="weil|denn",
        scales={3: "tausend", 6: "millionen|mio", 9: "milliarde|milliarden|mrd"},
    ),
    "Hindi": Language(
        answer="उत्तर|जवाब|सही विकल्प",
        copula="है|होगा",
        choice="मेरी पसंद|मैं चुनता हूँ",
        correction="रुकिए|रुको|क्षमा करें|सुधार",
        meant="मेरा मतलब|यह",
        mistake="मुझसे गलती हुई|मेरी गलती",
        question="प्रश्न|सवाल",
        or_="या|अथवा",
        and_="और",
        because="क्योंकि",
        verb_last=True,
        scales={3: "हज़ार|हजार", 5: "लाख", 7: "करोड़"},
    ),
    "Indonesian": Language(
        answer="jawaban|jawabannya|jawaban yang benar|jawaban yang tepat|jawaban akhir",
        copula="adalah|ialah|yaitu",
        choice="saya memilih|saya pilih",
        correction="tunggu|maaf|koreksi|ralat",
        meant="seharusnya|maksud saya",
        mistake="saya salah|saya keliru",
        question="pertanyaan|soal",
        or_="atau",
        and_="dan",
        because="karena",
        scales={3: "ribu", 6: "juta", 9: "miliar"},
    ),
    "Italian": Language(
        answer="risposta|risposta corretta|risposta giusta|risposta esatta|risposta finale",
        copula="è",
        choice="scelgo|la mia scelta è",
        correction="aspetta|anzi|scusa|correzione",
        meant="è|intendevo",
        mistake="ho sbagliato|mi sono sbagliato|mi correggo",
        question="domanda|problema",
        or_="o|oppure",
        and_="e",
        because="perché|poiché",
        scales={3: "mila", 6: "milione|milioni", 9: "miliardo|miliardi"},
    ),
    "Japanese": Language(
        answer="答え|答|正解|正しい選択肢",
        copula="は",
        choice="私の選択は|選ぶのは",
        correction="いや|待って|すみません|訂正",
        meant="正しくは|やはり",
        mistake="間違えました|訂正します",
        question="問題|質問|問",
        or_="または|あるいは|もしくは",
        and_="と|および",
        because="なぜなら",
    ),
    "Korean": Language(
        answer="정답|답|답변",
        copula="은",
        choice="제 선택은|내 선택은",
        correction="잠깐|아니|죄송합니다|정정",
        meant="사실은|다시 보니",
        mistake="잘못 계산했습니다|정정합니다",
        question="질문|문제",
        or_="또는|혹은|아니면",
        and_="와|과|및",
        because="왜냐하면",
    ),
    "Polish": Language(
        answer="odpowiedź|odpowiedzią",
        copula="to|jest|brzmi",
        choice="wybieram|mój wybór to",
        correction="chwila|czekaj|przepraszam|poprawka",
        meant="powinno być|to",
        mistake="pomyliłem się|mój błąd",
        question="pytanie|zadanie",
        or_="lub|albo",
        and_="i|oraz",
        because="ponieważ|bo",
        scales={
            3: "tysiąc|tysiące|tysięcy|tys",
            6: "milion|miliony|milionów|mln",
            9: "miliard|miliardy|miliardów|mld",
        },
    ),
    "Portuguese": Language(
        answer="resposta|resposta correta|resposta certa|resposta final|alternativa correta",
        copula="é|seria",
        choice="escolho|minha escolha é",
        correction="espere|desculpe|correção|na verdade",
        meant="é|quis dizer",
        mistake="eu errei|me enganei",
        question="pergunta|questão|problema",
        or_="ou",
        and_="e",
        because="porque|pois",
        scales={3: "mil", 6: "milhão|milhões", 9: "bilhão|bilhões"},
    ),
    "Russian": Language(
        answer="ответ|правильный вариант",
        copula="это|будет|равен",
        choice="я выбираю|мой выбор",
        correction="стоп|подождите|извините|исправление|нет",
        meant="должно быть|это",
        mistake="я ошибся|я ошиблась|исправляюсь",
        question="вопрос|задача",
        or_="или|либо",
        and_="и",
        because="потому что|так как",
        scales={
            3: "тысяча|тысячи|тысяч|тыс",
            6: "миллион|миллиона|миллионов|млн",
            9: "миллиард|миллиарда|миллиардов|млрд",
        },
    ),
    "Spanish": Language(
        answer="respuesta|respuesta correcta|respuesta final|opción correcta",
        copula="es|sería",
        choice="elijo|mi elección es",
        correction="espera|perdón|corrección|en realidad",
        meant="es|quise decir",
        mistake="me equivoqué|me corrijo",
        question="pregunta|problema",
        or_="o",
        and_="y",
        because="porque|ya que",
        scales={3: "mil", 6: "millón|millones", 9: "mil millones"},
    ),
    "Swahili": Language(
        answer="jibu|jibu sahihi|jibu la mwisho",
        copula="ni",
        choice="ninachagua|nachagua",
        correction="subiri|samahani|hapana",
        meant="ni|namaanisha",
        mistake="nimekosea",
        question="swali",
        or_="au",
        and_="na",
        because="kwa sababu",
        scales={6: "milioni"},
    ),
    "Telugu": Language(
        answer="సమాధానం|జవాబు",
        copula="అనేది",
        choice="నా ఎంపిక",
        correction="ఆగండి|క్షమించండి|సవరణ",
        meant="నిజానికి|అది",
        mistake="నేను పొరబడ్డాను",
        question="ప్రశ్న",
        or_="లేదా",
        and_="మరియు",
        because="ఎందుకంటే",
        verb_last=True,
        scales={3: "వేలు", 5: "లక్షలు", 7: "కోట్లు"},
    ),
    "Thai": Language(
        answer="คำตอบ|คำตอบที่ถูกต้อง|คำตอบสุดท้าย|ตอบ",
        copula="คือ",
        choice="ฉันเลือก|ผมเลือก|ขอเลือก",
        correction="เดี๋ยวก่อน|ขอโทษ|แก้ไข",
        meant="ต้องเป็น|ที่ถูกคือ",
        mistake="ฉันคิดผิด",
        question="โจทย์|คำถาม",
        or_="หรือ",
        and_="และ",
        because="เพราะ",
        scales={3: "พัน", 4: "หมื่น", 5: "แสน", 6: "ล้าน"},
    ),
    "Turkish": Language(
        answer="cevap|yanıt|yanit|doğru seçenek|doğru şık",
        copula="şudur",
        choice="seçimim|tercihim",
        correction="bekle|hayır|düzeltme|özür dilerim",
        meant="aslında|doğrusu",
        mistake="hata yaptım|yanılmışım",
        question="soru",
        or_="veya|ya da",
        and_="ve",
        because="çünkü",
        verb_last=True,
        scales={3: "bin", 6: "milyon", 9: "milyar"},
    ),
    "Vietnamese": Language(
        answer="đáp án|đáp án đúng|đáp án cuối cùng|đáp số|câu trả lời|câu trả lời đúng|trả lời",
        copula="là",
        choice="tôi chọn|chọn đáp án",
        correction="khoan|xin lỗi|đính chính",
        meant="phải là|ý tôi là",
        mistake="tôi đã nhầm|tôi nhầm",
        question="câu hỏi|bài toán",
        or_="hoặc",
        and_="và",
        because="vì|bởi vì",
        scales={3: "nghìn|ngàn", 6: "triệu", 9: "tỷ|tỉ"},
    ),
    "Yoruba": Language(
        answer="ìdáhùn|idahun|idáhùn|ìdáhùn tó tọ́",
        copula="ni|jẹ́",
        choice="mo yan",
        correction="dúró|rárá|àtúnṣe",
        meant="ó jẹ́|ó yẹ kí ó jẹ́",
        mistake="mo ṣe àṣìṣe",
        question="ìbéèrè|ibeere",
        or_="tàbí|tabi",
        and_="àti|ati",
        because="nítorí|nitori",
    ),
}

_SPACED = "\u0621-\u064a\u0900-\u0d7f"
"""Arabic and Indic letters, for which `\\b` will not do: to it a vowel sign ends a word."""
_OPENS_A_WORD = rf"(?<![{_SPACED}](?<![وف]))"
"""Arabic joins "and" and "so" to the next word."""


def any_of(column: str, verb_last: bool = False) -> str:
    """Return a pattern for a column's phrases, as whole words where the script has spaces."""
    rows = [row for row in LANGUAGES.values() if row.verb_last or not verb_last]
    phrases = {phrase for row in rows for phrase in getattr(row, column).split("|")}
    cased, spaced, unspaced = list[str](), list[str](), list[str]()
    for phrase in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
        has_case = phrase != phrase.upper()
        group = cased if has_case else spaced if re.match(f"[{_SPACED}]", phrase) else unspaced
        group.append(phrase)
    return rf"""(?:\b{_one_of(cased)}(?!\w)|(?=[^\x00-\u0620])
        (?:{_OPENS_A_WORD}{_one_of(spaced)}(?![{_SPACED}])|{_one_of(unspaced)}))"""


def _one_of(phrases: list[str]) -> str:
    """Grouped by first letter, so that a search tries few of them at each place."""
    rests: dict[str, list[str]] = {}
    for phrase in phrases:
        rests.setdefault(phrase[0], []).append(re.escape(phrase[1:]).replace("'", "['’]"))
    groups = "|".join(f"{first}(?:{'|'.join(each)})" for first, each in rests.items())
    return f"(?:{groups or '(?!)'})"
