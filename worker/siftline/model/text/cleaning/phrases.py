"""The words of mail, in lower case. A text's shape decides most things; these confirm it.

Each list runs through English, German, French, Spanish, Portuguese, Italian, Dutch, Polish, Czech, Russian,
Ukrainian, Turkish, the Nordic languages, Arabic, Chinese, Japanese and Korean, as far as it needs to.
"""

import re


def listed(phrases: str) -> list[str]:
    """Phrases that are written with a bar or a line break between them."""
    return [phrase.strip() for phrase in re.split(r"[|\n]", phrases) if phrase.strip()]


def any_of(phrases: list[str]) -> str:
    """A pattern for any of the phrases, which prefers the longest."""
    return f"(?:{'|'.join(map(re.escape, sorted(phrases, key=len, reverse=True)))})"


# Quoted mail

WROTE = listed("""
    wrote|writes|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|geschreven|napisał|pisze|napsal|писал
    пишет|пише|yazdı|skrev|kirjoitti|كتب|写道|寫道|書きました|のメール|작성
""")
DATE_OPENERS = listed("on|am|le|el|em|no dia|il|op|dnia|w dniu|dne|den|på|在|في")
FORWARDED = listed("""
    forwarded|weitergeleitet|transféré|réexpédié|reenviado|encaminhada|reencaminhada|inoltrato|doorgestuurd
    przekazan|przekazywan|dalej|přeposlan|пересылаем|пересланн|переадресованн|перенаправленн|iletilen
    iletilmiş|yönlendirilen|vidarebefordra|videresendt|välitetty|转发|轉寄|転送|전달
""")
ORIGINAL = listed("""
    original|ursprünglich|origine|oorspronkelijk|origineel|oryginaln|původní|исходное|orijinal|özgün
    ursprunglig|oprindelig|opprinnelig|alkuperäinen|原始|原邮件|元のメッセージ|원본|reply message
    replied message
""")
MESSAGE = listed("""
    message|mail|nachricht|mensaje|mensagem|messaggio|bericht|wiadomoś|zpráva|сообщени|письм|ileti|mesaj
    meddelande|mejl|brev|meddelelse|melding|viesti|邮件|郵件|メッセージ|메시지|메일
""")
FROM_KEYS = listed("""
    from|von|de|expéditeur|da|van|od|nadawca|от|от кого|від|kimden|gönderen|från|fra|lähettäjä|من|发件人
    寄件者|寄件人|差出人|送信者|보낸 사람|보낸사람
""")
SUBJECT_KEYS = listed("""
    subject|betreff|objet|sujet|asunto|assunto|oggetto|onderwerp|temat|předmět|тема|konu|ämne|emne|aihe
    الموضوع|主题|主旨|件名|제목
""")
OTHER_KEYS = listed("""
    to|cc|bcc|sent|date|reply-to|importance|attachments|an|gesendet|datum|kopie|antwort an|à|a|pour|envoyé
    répondre à|para|enviado|enviado el|enviada|enviada em|fecha|data|inviato|aan|verzonden|do|dw|wysłano
    adresat|komu|odesláno|кому|копия|отправлено|дата|надіслано|kime|alıcı|bilgi|gönderildi|gönderilen|tarih
    till|kopia|skickat|til|sendt|dato|vastaanottaja|lähetetty|إلى|التاريخ|收件人|收件者|抄送|副本|发送时间
    寄件日期|日期|时间|宛先|送信日時|日時|日付|받는 사람|받는사람|참조|보낸 날짜|보낸날짜|날짜
""")
FLATTENED_CUES = listed("subject:")
"""What betrays a block of fields whose line breaks were lost."""
POINTERS = listed("""
    fyi|fya|see below|for your information|forwarding|siehe unten|zur info|zur kenntnis|pour info|ci-dessous
    ver abajo|para tu información|para su información|abaixo|vedi sotto|per conoscenza|zie hieronder|ter info
    poniżej|см. ниже|bilginize|se nedan|请查收|见下|転送します|ご参考|전달합니다|전달드립니다
""")
"""What someone writes above a forward to say no more than "read this"."""

# Greetings

GREETINGS = listed("""
    hi|hello|hey|hiya|dear|greetings|good morning|good afternoon|good evening|good day|to whom it may concern
    hallo|guten tag|guten morgen|guten abend|sehr geehrte|sehr geehrter|sehr geehrtes|liebe|lieber|liebes
    moin|servus|grüezi|bonjour|bonsoir|salut|cher|chère|chers|madame|monsieur|hola|buenos días|buenas tardes
    buenas|buenas noches|estimado|estimada|estimados|olá|oi|bom dia|boa tarde|boa noite|prezado|prezada
    prezados|caro|cara|caros|exmos|ciao|salve|buongiorno|buonasera|gentile|gentili|egregio|spettabile|hoi
    beste|geachte|goedemorgen|goedemiddag|goedendag|cześć|witam|dzień dobry|szanowni|szanowny|szanowna
    dobrý den|здравствуйте|привет|добрый день|добрый вечер|доброе утро|уважаемый|уважаемая|уважаемые
    доброго дня|вітаю|merhaba|merhabalar|selam|sayın|iyi günler|hej|hejsan|hei|مرحبا|السلام عليكم|你好|您好
    尊敬的|亲爱的|こんにちは|拝啓|안녕하세요|안녕하십니까
""")
ADDRESSEES = listed("""
    team|all|there|everyone|support|folks|guys|sir|sirs|madam|or|and|customer|service|again|zusammen|und|à
    tous|l'équipe|equipo|a|todos|señores|equipe|equipa|tutti|heer|mevrouw|allemaal|klantenservice|коллеги
    поддержка|команда|yetkili|ekibi
""")
"""Words other than names that can follow a greeting."""

# Signatures

FAREWELLS = listed("""
    regards|rgds|sincerely|faithfully|respectfully|cordially|grüße|grüßen|grüsse|grüssen|gruß|gruss|mfg
    cordialement|cdlt|salutations|amicalement|saludos|saludo|atentamente|cordialmente|atenciosamente
    cumprimentos|abraço|abraços|saluti|groet|groeten|mvg|hoogachtend|pozdrawiam|pozdrowienia|poważaniem
    pozdravem|уважением|пожеланиями|повагою|saygılarımla|saygılar|sevgiler|çalışmalar|hälsningar|hälsning|mvh
    hilsen|terveisin|تحياتي|此致|敬礼|祝好|顺祝商祺|敬具|草々
""")
"""Words that, on a line of their own, end a letter and do nothing else."""
THANKS = listed("""
    thanks|thank|thx|cheers|best|yours|truly|wishes|warmly|br|lg|vg|danke|dank|merci|gracias|obrigado
    obrigada|att|grazie|bedankt|dziękuję|děkuji|спасибо|дякую|teşekkürler|teşekkür|tack|tak|takk|kiitos|شكرا
    谢谢|謝謝|감사합니다|고맙습니다|以上
""")
"""Words that end a letter, but may also stand in the middle of one, or be all that it says."""
BESIDE_FAREWELLS = listed("""
    for|your|help|time|assistance|für|ihre|hilfe|pour|votre|aide
    kind|kindest|warm|warmest|with|many|very|much|so|and|you|all|the|in|advance|again|a|lot|mit|freundlichen
    freundliche|freundlichem|viele|vielen|beste|besten|liebe|herzliche|herzlichen|schöne|und|im|voraus|bien
    très|sincères|meilleures|distinguées|beaucoup|d|par|avance|et|un|cordial|cordiales|muchas|y|com|os
    melhores|muito|um|e|cordiali|distinti|mille|met|vriendelijke|hartelijke|alvast|z|serdecznie|s|с|з
    наилучшими|заранее|iyi|ederim|med|vänliga|vänlig|bästa|på|förhand|venlig|vennlig|ystävällisin|مع
""")
SAME_LINE_FAREWELLS = listed("""
    thanks,|many thanks,|thank you,|cheers,
    kind regards|best regards|warm regards|regards|best wishes|yours sincerely|yours faithfully|sincerely
    mit freundlichen grüßen|viele grüße|beste grüße|liebe grüße|freundliche grüße|cordialement
    bien cordialement|saludos|un saludo|atentamente|atenciosamente|cumprimentos|cordiali saluti
    distinti saluti|met vriendelijke groet|pozdrawiam|z poważaniem|с уважением|saygılarımla
    med vänliga hälsningar|med vänlig hälsning|vänliga hälsningar|med venlig hilsen|med vennlig hilsen
""")

# Footers

SENT_OPENERS = listed("""
    sent from|sent via|sent with|sent using|sent on|submitted via|submitted from|submitted through
    get outlook|download outlook|von meinem|gesendet von|gesendet mit|gesendet über|diese nachricht wurde von
    envoyé de|envoyé depuis|envoyé à partir|envoyé avec|envoyé via|obtenir outlook|télécharger outlook
    enviado desde|enviado do|enviado de|enviado a partir|obtener outlook|obter o outlook|inviato da
    scarica outlook|ottieni outlook|verstuurd vanaf|verzonden vanaf|verzonden vanuit|verzonden met|wysłane z
    wysłano z|pobierz outlook|uzyskaj program|odesláno z|отправлено с|отправлено из|скачайте outlook
    получить outlook|надіслано з|skickat från|hämta outlook|skaffa outlook|sendt fra|hent outlook|lähetetty
    أُرسلت من|发自我的|发自|从我的|從我的|获取 outlook|获取outlook|来自我的|나의|내
""")
SENT_CLOSERS = listed("""
    gesendet|herunterladen|beziehen|downloaden|gönderildi|edinin|から送信|を取得|を入手|보냄|다운로드|받기
""")
"""For languages that put the verb last."""
SENDERS = listed("""
    iphone|ipad|android|outlook|galaxy|samsung|huawei|xiaomi|pixel|blackberry|windows|ios|mail|smartphone
    phone|mobil|tablet|thunderbird|superhuman|spark|contact form|web form|kontaktformular|formulaire
    formulario|móvil|celular|telefon|handy|почты|手机|邮箱|华为|갤럭시
""")
"""What a footer says that a message was sent from."""

# Legal notices

MESSAGE_CUES = listed("""
    this message|this e-mail|this email|this communication|this transmission|attachment|diese e-mail
    diese nachricht|dieser e-mail|ce message|ce courriel|pièces jointes|este mensaje|este correo
    esta mensagem|este e-mail|questo messaggio|questa e-mail|presente|allegati|dit bericht|deze e-mail
    ta wiadomość|niniejsz|это сообщение|данное сообщение|это письмо|настоящее|bu e-posta|bu mesaj|bu ileti
    detta meddelande|detta e-post|本邮件|此邮件|本郵件|このメール|本メール|이 메일|본 메일|이 이메일
    본 이메일
""")
SECRECY_CUES = listed("""
    is private|proprietary
    confidential|privileged|vertraulich|confidentiel|confidencia|riservat|confidenzial|vertrouwelijk|poufn
    конфиденциальн|gizli|konfidentiell|fortrolig|保密|机密|機密|秘密|기밀|비밀
""")
ADDRESSEE_CUES = listed("""
    is addressed|are addressed|intended for the|sole use of|named above
    addressee|intended recipient|intended solely|intended only|solely for|named recipient|adressat|empfänger
    destinata|destinatá|geadresseerde|adresat|odbiorc|адресат|получател|alıcı|muhatab|mottagare|收件人|宛先
    受信者|수신자|수신인
""")
MISTAKE_CUES = listed("""
    by accident|erroneously|versehentlich
    in error|by mistake|irrtümlich|par erreur|por error|por engano|por erro|per errore|per abuis|abusievelijk
    per ongeluk|omyłkowo|pomyłk|по ошибке|ошибочно|yanlışlıkla|av misstag|误收|错误|誤って|誤送信|잘못
""")
SENDER_CUES = listed("""
    the sender|den absender|expéditeur|remitente|remetente|mittente|afzender|nadawc|отправител|gönderen
    göndericiy|avsändaren|发件人|送信者|발신자|발신인
""")
BAN_CUES = listed("""
    dissemination|must not copy|do not copy|those of the author
    prohibited|unauthori|liability|nicht gestattet|unbefugt|interdit|prohibid|proibid|vietat|verboden
    niet toegestaan|zabronion|запрещ|yasak|förbjud|禁止|禁じ|금지
""")
NOTICE_THEMES = [MESSAGE_CUES, SECRECY_CUES, ADDRESSEE_CUES, MISTAKE_CUES, SENDER_CUES, BAN_CUES]
"""A notice speaks of the message, its secrecy, its addressee, a mistake, the sender and a ban."""
STOCK_NOTICES = listed("""
    consider the environment before|before printing this|you are receiving this
    you received this message because|you received this email because|to unsubscribe from this group
    registered in england|registered office:|has been scanned for viruses|has been checked for viruses
    this email is a service from|email originated from outside|sitz der gesellschaft|registergericht
    bevor sie diese e-mail|avant d'imprimer|antes de imprimir est|prima di stampare quest
""")
"""Each is enough by itself."""
