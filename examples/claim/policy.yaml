agents:
  damage: { allow: [priceRepair] }
  cover: { allow: [getPolicy] }
  settler: { allow: [terms, payOut] }
  terms: { allow: [readHandbook] }
  repair: { allow: [closeClaim] }

rules:
  - id: large-payout
    on: payOut
    when: input.amountCents > 100000
    review: { by: adjuster, within: 2d }
