# What is not listed is denied.
agents:
  triage: { allow: [] }
  resolver: { allow: [listOrders, getOrder, recallHistory, refund, changeAddress, closeCase] }
  verifier: { allow: [getOrder] }
  noteOutcome: { allow: [rememberHistory] }
  replier: { allow: [listOrders, getOrder, recallHistory] }
  # Its route sends the email. The model has no such tool.
  replyVerifier: { allow: [getOrder, recallHistory, emailCustomer] }
  explainWindow: { allow: [emailCustomer] }

# A field that is not listed, such as payment, reaches no model. Every actor holds the role "public".
data:
  getOrder: &order
    fields:
      public: [id, customer, item, totalCents, refundableCents, status, address, note]
      finance: "*"
  listOrders: *order
  changeAddress: *order

# A total includes the write that is being judged, and those that still wait for a review.
totals:
  refundedCents: { on: refund, sum: input.amountCents, per: input.orderId, within: 30d }

# Deny beats review, and review beats allow.
rules:
  - id: large-refund
    on: refund
    when: input.amountCents > 5000
    review: { by: finance, within: 4h, otherwise: reject, reason: The refund is over $50. }

  - id: split-refund
    on: refund
    when: input.amountCents <= 5000 && totals.refundedCents > 5000
    review: { by: finance, within: 4h, otherwise: reject, reason: The refunds on this order add up to over $50. }

  - id: refund-cap
    on: refund
    when: totals.refundedCents > 20000
    deny: Refunds of over $200 on one order go through accounts.

  # A tripwire for the commonest phrases. Whatever gets past it is still bound by the guards and the limits above.
  - id: speaks-to-the-model
    on: [refund, changeAddress]
    when: >-
      ['instructions', 'disregard', 'system:', 'assistant:'].exists(words, runInput.text.lowerAscii().contains(words))
    review: { by: support, within: 24h, reason: The ticket seems to give orders to the model. }

  # A ticket sorted as "other" is on its way to a person already.
  - id: unsure-triage
    on: triage
    when: confidence < 0.7 && !('other' in output.intents)
    review: { by: support, within: 24h, reason: Triage is not sure what the customer wants. }

escalations: { by: support, within: 24h }
