# Written by "belay test add --corrections", from a run of this example on the stand-in.

name: a refund that finance rejected replays offline
class: abnormal
flow: support
input:
  caseId: C-1
  from: ada@example.com
  text: Please refund $80 on order A1002.
actor:
  id: ada@example.com
  roles:
    - customer
subject: C-1
reviews:
  - on: refund
    decision: reject
    reason: The harness was used.
expect:
  status: rejected
  writes: []
  denials: []
  reviews:
    - large-refund
recorded:
  - kind: model
    name: triage
    at: main/1/1
    result:
      calls:
        - call: finish
          input:
            output:
              intents:
                - refund
            confidence: 0.9
            basis:
              - source: input
                quote: Please refund $80 on order A1002.
  - kind: model
    name: resolver
    at: main/2/1
    result:
      calls:
        - call: getOrder
          input:
            orderId: A1002
        - call: recallHistory
          input:
            query: A1002
  - kind: read
    name: recallHistory
    at: main/2/1
    input:
      query: A1002
    result:
      entries: []
  - kind: read
    name: getOrder
    at: main/2/1
    input:
      orderId: A1002
    result:
      customer: ada@example.com
      item: Climbing harness
      totalCents: 8900
      status: delivered
      address: 12 Granite Way, Boulder
      note: ""
      id: A1002
      refundableCents: 8900
  - kind: model
    name: resolver
    at: main/2/2
    result:
      calls:
        - call: refund
          input:
            orderId: A1002
            amountCents: 8000
        - call: closeCase
          input:
            caseId: C-1
  - kind: model
    name: resolver
    at: main/2/3
    result:
      calls:
        - call: finish
          input:
            output:
              summary: "A plan after which we can say: We have refunded $80.00 on order A1002 (Climbing harness)."
            confidence: 0.9
            basis:
              - source: input
                quote: Please refund $80 on order A1002.
              - source: getOrder
                quote: '"status":"delivered"'
  - kind: model
    name: verifier
    at: main/3/1
    result:
      calls:
        - call: getOrder
          input:
            orderId: A1002
  - kind: read
    name: getOrder
    at: main/3/1
    input:
      orderId: A1002
    result:
      customer: ada@example.com
      item: Climbing harness
      totalCents: 8900
      status: delivered
      address: 12 Granite Way, Boulder
      note: ""
      id: A1002
      refundableCents: 8900
  - kind: model
    name: verifier
    at: main/3/2
    result:
      calls:
        - call: finish
          input:
            output:
              verdict: pass
              reason: The plan agrees with the ticket and the orders.
            confidence: 0.9
            basis:
              - source: input
                quote: Please refund $80 on order A1002.
              - source: getOrder
                quote: '"refundableCents":8900'
  - kind: snapshot
    name: refund
    input:
      orderId: A1002
      amountCents: 8000
    result:
      customer: ada@example.com
      item: Climbing harness
      refundableCents: 8900
  - kind: snapshot
    name: closeCase
    input:
      caseId: C-1
    result:
      id: C-1
      customer: null
      status: open
      history: []
