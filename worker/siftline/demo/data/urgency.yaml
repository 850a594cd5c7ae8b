# Sample terms for a second question, written by a language model. A ticket with none of them gets null.
urgent:
  [urgent*, asap, deadline, today, locked out, overdrawn, every page, wiped, hacked, smoking, in time,
   hoy mismo, bloqueado, dringend, sofort, gesperrt, bloqué, 被盗, 被锁, 今天]
