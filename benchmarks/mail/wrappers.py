"""Made-up mail in the shapes that mail programs write.

`{text}` is the message, and `{other}` an earlier one. They were written from memory of each program's output.
"""

# ruff: noqa: E501

import html

DESK = "Help Desk <desk@shop.example>"
NOTICE = (
    "CONFIDENTIALITY NOTICE: This e-mail, including any attachments, is for the sole use of the\n"
    "intended recipient and may contain privileged information. Any unauthorized review or\n"
    "distribution is prohibited. If it was not meant for you, contact the sender."
)
RULE = "_" * 32


def crlf(text):
    return text.replace("\n", "\r\n")


def reply(greeting, closing, attribution):
    return f"{greeting}\n\n{{text}}\n\n{closing}\n\n{attribution}\n\n> {{other}}\n>\n> Help Desk\n"


def outlook(footer, keys, date, rule=RULE):
    values = (DESK, date, "Noor Haddad <noor@mail.example>", "RE: 4182")
    fields = "".join(f"{key} {value}\n" for key, value in zip(keys.split("|"), values, strict=True))
    return crlf(f"{{text}}\n\n{footer}\n{rule}\n{fields}\n{{other}}\n")


PROGRAMS = {
    "Gmail, wrapped attribution": crlf(
        "{text}\n\nOn Tue, Mar 9, 2027 at 4:41 PM The Customer Care Team of the Shop <\n"
        "desk@shop.example> wrote:\n\n> {other}\n>\n\n\n-- \nNoor Haddad\n"
    ),
    "Gmail, verb on its own line": f"{{text}}\n\nOn Tue, Mar 9, 2027 at 4:41 PM {DESK}\nwrote:\n\n> {{other}}\n",
    "Gmail, HTML": (
        '<div dir="ltr">Hi there,<div><br></div><div>{text}</div><div><br></div><div>Thanks,</div><div>Noor</div>'
        '</div><br><div class="gmail_quote gmail_quote_container"><div dir="ltr" class="gmail_attr">On Tue, Mar 9, '
        '2027 at 4:41\u202fPM Help Desk &lt;<a href="mailto:desk@shop.example">desk@shop.example</a>&gt; wrote:<br>'
        '</div><blockquote class="gmail_quote" style="margin:0px 0px 0px 0.8ex">{other}</blockquote></div>'
    ),
    "Gmail, HTML, answer inside the quote": (
        '<div dir="ltr"><div class="gmail_quote"><div class="gmail_attr">On Tue, Mar 9, 2027 at 4:41 PM Help Desk '
        'wrote:<br></div><blockquote class="gmail_quote">{other}</blockquote><div><br></div><div>{text}</div>'
        '<blockquote class="gmail_quote">Help Desk</blockquote></div></div>'
    ),
    "Gmail, HTML, bare forward": (
        '<div dir="ltr"><br><br><div class="gmail_quote"><div class="gmail_attr">---------- Forwarded message '
        "---------<br>From: <strong>Noor</strong> <span>&lt;noor@mail.example&gt;</span><br>Date: Tue, Mar 9, 2027 "
        "at 4:41 PM<br>Subject: 4182<br>To: &lt;desk@shop.example&gt;<br></div><br><br><div>{text}</div></div><br>"
        '<span class="gmail_signature_prefix">-- </span><br><div class="gmail_signature">Ines Vidal</div></div>'
    ),
    "Outlook": crlf(
        f"Good morning,\n\n{{text}}\n\nMany thanks\n\nNoor Haddad\nHead of Purchasing\nT: 020 7946 0111\n\n{NOTICE}\n\n"
        f"From: {DESK}\nSent: Tuesday, March 9, 2027 4:41 PM\nTo: Noor Haddad <noor@mail.example>; Ines Vidal\n"
        "<ines@mail.example>\nSubject: RE: 4182\n\n{other}\n"
    ),
    "Outlook, original message": crlf(
        "{text}\n\n-----Original Message-----\nFrom: Help Desk [mailto:desk@shop.example]\n"
        "Sent: 09 March 2027 16:41\nTo: Noor\nSubject: 4182\n\n{other}"
    ),
    "Outlook, HTML": (
        '<html xmlns:o="urn:schemas-microsoft-com:office:office"><head><style><!-- p.MsoNormal {margin:0cm} -->'
        '</style><!--[if gte mso 9]><xml><o:shapedefaults v:ext="edit"/></xml><![endif]--></head><body lang=EN-GB>'
        "<div class=WordSection1><p class=MsoNormal>Dear Sir or Madam,<o:p></o:p></p><p class=MsoNormal><o:p>&nbsp;"
        "</o:p></p><p class=MsoNormal>{text}<o:p></o:p></p><p class=MsoNormal><o:p>&nbsp;</o:p></p>\r\n"
        "<p class=MsoNormal>Yours faithfully<o:p></o:p></p><p class=MsoNormal>Noor Haddad</p><div style='border:none;"
        "border-top:solid #E1E1E1 1.0pt'><p class=MsoNormal><b><span lang=EN-US>From:</span></b> Help Desk &lt;desk@"
        "shop.example&gt;\r\n<br><b>Sent:</b> 09 March 2027 16:41<br><b>To:</b> Noor<br><b>Subject:</b> RE: 4182</p>"
        "</div><p class=MsoNormal>{other}</p></div></body></html>"
    ),
    "Outlook on the web": (
        '<div class="elementToProof">{text}</div><div id="Signature"><div>Noor Haddad</div><div>buying and supply'
        '</div></div><div id="appendonsend"></div><hr style="display:inline-block;width:98%"><div id="divRplyFwdMsg">'
        "<font><b>From:</b> Help Desk<br><b>Sent:</b> Tuesday, March 9, 2027 4:41 PM<br><b>To:</b> Noor<br>"
        "<b>Subject:</b> 4182</font><div>&nbsp;</div></div><div>{other}</div>"
    ),
    "Outlook on a phone": outlook(
        "Get Outlook for iOS<https://app.example/o0>",
        "From:|Sent:|To:|Subject:",
        "Tuesday, March 9, 2027 4:41:07 PM",
    ),
    "Outlook, bare forward": crlf(
        f"\n\n{RULE}\nFrom: Noor <noor@mail.example>\nSent: 09 March 2027 16:41\nTo: Ines\nSubject: 4182\n\n"
        "Hello,\n\n{text}\n\nRegards,\nNoor"
    ),
    "Apple Mail": f"{{text}}\n\nSent from my iPhone\n\n> On 9 Mar 2027, at 16:41, {DESK} wrote:\n> \n> \ufeff{{other}}\n",
    "Apple Mail, HTML": (
        '<html><body dir="auto">{text}<br id="lineBreakAtBeginningOfSignature"><div dir="ltr">Sent from my iPad</div>'
        '<div dir="ltr"><br><blockquote type="cite">On 9 Mar 2027, at 16:41, Help Desk wrote:<br><br></blockquote>'
        '</div><blockquote type="cite"><div dir="ltr">\ufeff{other}</div></blockquote></body></html>'
    ),
    "Apple Mail, bare forward": (
        "\nSent from my iPhone\n\nBegin forwarded message:\n\n> From: Noor <noor@mail.example>\n"
        "> Date: 9 March 2027 at 16:41:07 GMT\n> To: ines@mail.example\n> Subject: 4182\n> \n> {text}\n"
    ),
    "Thunderbird, flowed": crlf(
        "On 3/9/27 16:41, Help Desk wrote:\n> {other} \n> and so on\n>> earlier\n\n{text}\n\n-- \nNoor Haddad \nbuyer\n"
    ),
    "Thunderbird, HTML": (
        '<html><body>\n  <p>{text}<br>\n  </p>\n  <div class="moz-cite-prefix">On 09/03/2027 16:41, Help Desk\n  wrote:'
        '<br>\n  </div>\n  <blockquote type="cite">\n  <pre wrap="">{other}\nHelp Desk\n</pre>\n  </blockquote>\n'
        '  <pre class="moz-signature">-- \nNoor Haddad</pre></body></html>'
    ),
    "Yahoo": (
        "{text}\n\nSent from Yahoo Mail for iPhone\n\n\n"
        f"    On Tuesday, March 9, 2027 at 04:41:07 PM GMT, {DESK} wrote:  \n \n {{other}}"
    ),
    "Yahoo, HTML": (
        '<div class="yahoo-style-wrap"><div>{text}</div></div><div id="yahoo_quoted_12" class="ydp7yahoo_quoted">'
        "<div>On Tuesday, 9 March 2027, Help Desk wrote:</div><div><br></div><div>{other}</div></div>"
    ),
    "help desk": (
        "{text}\n\n##- Please type your reply above this line -##\n\nYour request (4182) has been updated.\n\n"
        f"{'-' * 46}\n\nInes Vidal, Mar 9, 2027, 16:41 GMT\n\n{{other}}"
    ),
    "help desk, comments": (
        f"{{text}}\n\n{'-' * 46}\n\nInes Vidal (Shop)\n\nMar 9, 2027, 16:41 GMT\n\n{{other}}\n\n"
        "This email is a service from Shop."
    ),
    "answer between quotes": f"Hi Ines,\n\n{DESK} writes:\n> {{other}}\n\n{{text}}\n\n> Anything else?\n\nCheers,\nNoor",
    "Thunderbird, bare forward": (
        "-------- Forwarded Message --------\nSubject: \t4182\nDate: \tTue, 9 Mar 2027 16:41:07 +0000\n"
        "From: \tNoor <noor@mail.example>\nTo: \tines@mail.example\n\n\n\n{text}"
    ),
    "newsletter": (
        '<!DOCTYPE html><html><head><title>News</title></head><body><span style="display:none;max-height:0">{other}'
        "</span><script>track('open')</script><table><tr><td><p>{text}</p></td></tr><tr><td><p>You are receiving this "
        'because you have an account. <a href="https://shop.example/stop">Unsubscribe</a></p></td></tr></table></body>'
    ),
    "signature with no farewell": "{text}\n\nNoor Haddad\nHead of Purchasing, Shop Ltd\nnoor@mail.example",
    "line breaks lost": f"{{text}} Sent from my iPhone On Tue, Mar 9, 2027 at 4:41 PM {DESK} wrote: > {{other}}",
    "notice on the same line": "{text} This email is confidential. If you are not the addressee, tell the sender.",
}

LANGUAGES = {
    "de, Gmail": reply(
        "Sehr geehrte Damen und Herren,",
        "Mit freundlichen Grüßen\nNoor Haddad\n\nDiese E-Mail enthält vertrauliche Informationen. Wenn Sie nicht der "
        "richtige Adressat sind, informieren Sie bitte den Absender.",
        "Am Di., 9. März 2027 um 16:41 Uhr schrieb Help Desk <\ndesk@shop.example>:",
    ),
    "de, Outlook": outlook(
        "Von meinem iPhone gesendet", "Von:|Gesendet:|An:|Betreff:", "9. März 2027 16:41", ""
    ),
    "fr, Gmail": reply(
        "Bonjour,", "Bien cordialement,\nNoor", f"Le mar. 9 mars 2027 à 16:41, {DESK} a\nécrit\xa0:"
    ),
    "fr, Outlook": outlook(
        "Envoyé de mon iPhone", "De\xa0:|Envoyé\xa0:|À\xa0:|Objet\xa0:", "mardi 9 mars 2027 16:41", ""
    ),
    "es, Gmail": reply(
        "Buenos días:", "Un saludo,\nNoor", "El mar, 9 mar 2027 a las 16:41, Ayuda (<a@b.example>)\nescribió:"
    ),
    "es, Outlook": outlook(
        "Enviado desde mi iPhone", "De:|Enviado el:|Para:|Asunto:", "9 de marzo de 2027 16:41"
    ),
    "it, Gmail": reply(
        "Buongiorno,", "Cordiali saluti\nNoor", f"Il giorno mar 9 mar 2027 alle ore 16:41 {DESK} ha\nscritto:"
    ),
    "it, Outlook": outlook("Inviato da iPhone", "Da:|Inviato:|A:|Oggetto:", "martedì 9 marzo 2027 16:41"),
    "pt, Gmail": reply(
        "Prezados, bom dia!",
        "Atenciosamente,\nNoor",
        f"Em ter., 9 de mar. de 2027 às 16:41, {DESK}\nescreveu:",
    ),
    "pt, Outlook": outlook(
        "Obter o Outlook para Android", "De:|Enviada em:|Para:|Assunto:", "9 de março de 2027 16:41"
    ),
    "nl, Gmail": reply(
        "Beste heer/mevrouw,",
        "Met vriendelijke groet,\n\nNoor de Vries",
        f"Op di 9 mrt 2027 om 16:41 schreef {DESK}:",
    ),
    "nl, Outlook": outlook(
        "Verstuurd vanaf mijn iPhone", "Van:|Verzonden:|Aan:|Onderwerp:", "9 maart 2027 16:41"
    ),
    "pl, Gmail": reply("Dzień dobry,", "Pozdrawiam\nNoor", f"wt., 9 mar 2027 o 16:41 {DESK} napisał(a):"),
    "pl, Outlook": outlook("Wysłane z iPhone'a", "Od:|Wysłano:|Do:|Temat:", "9 marca 2027 16:41"),
    "ru, Gmail": reply("Здравствуйте!", "С уважением,\nНур Хаддад", f"вт, 9 мар. 2027 г. в 16:41, {DESK}:"),
    "ru, Outlook": outlook("Отправлено с iPhone", "От:|Отправлено:|Кому:|Тема:", "9 марта 2027 г. 16:41"),
    "tr, Gmail": reply(
        "Merhaba,", "İyi çalışmalar\nNoor", f"{DESK}, 9 Mar 2027 Sal, 16:41 tarihinde şunu\nyazdı:"
    ),
    "tr, Outlook": outlook(
        "iPhone’umdan gönderildi", "Gönderen:|Gönderildi:|Kime:|Konu:", "9 Mart 2027 16:41"
    ),
    "sv, Gmail": reply("Hej!", "Med vänliga hälsningar\nNoor", f"Den tis 9 mars 2027 kl 16:41 skrev {DESK}:"),
    "sv, Outlook": outlook("Skickat från min iPhone", "Från:|Skickat:|Till:|Ämne:", "den 9 mars 2027 16:41"),
    "zh, Gmail": reply("您好！", "此致\n敬礼\n王小明", f"{DESK} 于2027年3月9日周二 16:41写道："),
    "zh, Outlook": outlook(
        "发自我的iPhone",
        "发件人:|发送时间:|收件人:|主题:",
        "2027年3月9日 16:41",
        "------------------ 原始邮件 ------------------",
    ),
    "ja, Gmail": reply(
        "ご担当者様\nお世話になっております。",
        "よろしくお願いいたします。\n山田",
        f"2027年3月9日(火) 16:41 {DESK}:",
    ),
    "ja, Outlook": outlook("iPhoneから送信", "差出人:|送信日時:|宛先:|件名:", "2027年3月9日 16:41"),
    "ko, Gmail": reply(
        "안녕하세요.", "감사합니다.\n김민수 드림", f"2027년 3월 9일 (화) 오후 4:41, {DESK}님이 작성:"
    ),
    "ko, Outlook": outlook(
        "나의 iPhone에서 보냄", "보낸 사람:|보낸 날짜:|받는 사람:|제목:", "2027년 3월 9일 오후 4:41"
    ),
    # No list has a word of these two.
    "hu, Gmail": reply(
        "Üdvözlöm,", "Köszönettel,\nKovács Anna", f"{DESK} ezt írta (időpont: 2027. márc. 9., K,\n16:41):"
    ),
    "hu, Outlook": outlook("", "Feladó:|Elküldve:|Címzett:|Tárgy:", "2027. március 9. 16:41", ""),
    "vi, Outlook": outlook("", "Từ:|Đã gửi:|Đến:|Chủ đề:", "09 Tháng Ba 2027 16:41"),
    "vi, Gmail": reply(
        "Chào Anh,", "Trân trọng,\nLan", f"Vào Th 3, 9 thg 3, 2027 lúc 16:41 {DESK} đã\nviết:"
    ),
}


def wrap(wrapper, text, other):
    if "</" in wrapper:
        text, other = html.escape(text), html.escape(other)
    return text.join(part.replace("{other}", other) for part in wrapper.split("{text}"))
