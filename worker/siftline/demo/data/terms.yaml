# Sample terms for support tickets, written by a language model.
payments:
  [invoice*, charged, billed, declined, payment*, vat, direct debit,
   factura*, cobr*, rechnung*, abgebucht, bezahl*, facture*, paiement*, prélèv*, 发票, 支付, 付款, 扣款]
refunds:
  [refund*, reimburs*, money back, return label, exchange,
   reembols*, devol*, erstatt*, retoure*, umtausch*, rembours*, échang*, 退款, 退货, 换货]
delivery:
  [parcel*, courier, tracking, shipment, shipping, deliver*, dispatch*, customs,
   paquete*, envío*, entreg*, paket*, liefer*, sendung*, colis, livr*, 快递, 物流, 包裹, 发货]
account:
  [password*, log in, login, sign in, locked out, two-factor, username,
   contraseña, iniciar sesión, passwort, anmeld*, gesperrt, mot de passe, mon compte, 密码, 登录, 账号]
bugs:
  [crash*, freez*, error, blank page, timing out,
   se congela, no funciona, stürzt, fehler*, plante, erreur, 闪退, 报错, 加载]
cancellation:
  - cancel*
  - unsubscribe
  - auto-renew*
  - terminate
  - de baja
  - kündig*
  - stornier*
  - résili*
  - 取消
  - 退订
  - 续费
  - {term: noise cancelling, weight: -1}
# No reference has this label, so its terms alone decide it.
privacy:
  - {term: gdpr, pin: true}
  - {term: dsgvo, pin: true}
  - {term: rgpd, pin: true}
  - {term: personal data, weight: 2}
  - {term: datos personales, weight: 2}
  - {term: 个人信息, weight: 2}
