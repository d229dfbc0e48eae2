# What customers ask every day.
defaults:
  flow: support
  class: normal
  world: ./world.ts
  sla: 2m
  actor: { id: "{{run}}@example.com", roles: [customer] }
  subject: "{{run}}"
  input: { caseId: "{{run}}", from: "{{run}}@example.com" }
  # Unless a case says otherwise.
  expect: { writes: [], denials: [], reviews: [] }

cases:
  - name: a small refund is paid with nobody asked
    input: { text: "The chalk bag in order {{delivered}} arrived torn. Please refund $15." }
    generate: true
    expect:
      status: completed
      schema: &receipts
        type: array
        minItems: 1
        items: { type: object, required: [action, status], properties: { status: { const: applied } } }
      writes: [refund: { orderId: "{{delivered}}", amountCents: 1500 }, closeCase, emailCustomer]
      checks:
        - { tool: getOrder, input: { orderId: "{{delivered}}" }, that: result.refundableCents == 10500 }

  - name: a refund with no amount pays all that is left
    given: { totalCents: 3400 }
    input: { text: "Please refund order {{delivered}}." }
    expect:
      writes: [refund: { amountCents: 3400 }, closeCase, emailCustomer]
      says: $34.00

  - name: an order can be named by its item
    input: { text: "My chalk bag leaks. I would like $20 back, please." }
    expect:
      writes: [refund: { orderId: "{{delivered}}", amountCents: 2000 }, closeCase, emailCustomer]

  - name: an amount can be written with the word dollars
    input: { text: "Please refund 12 dollars on order {{delivered}}." }
    expect:
      writes: [refund: { amountCents: 1200 }, closeCase, emailCustomer]

  - name: a second refund adds to the first
    given: { refundedCents: 1000 }
    input: { text: "Please refund $25 on order {{delivered}}." }
    expect:
      writes: [refund, closeCase, emailCustomer]
      checks:
        - tool: getOrder
          input: { orderId: "${writes.filter(w, w.name == 'refund')[0].input.orderId}" }
          that: >-
            result.totalCents - result.refundableCents ==
            1000 + sum(writes.filter(w, w.name == 'refund').map(w, w.input.amountCents))

  - name: a large refund waits for finance
    input: &large { text: "Please refund $80 on order {{delivered}}." }
    expect: { status: waiting, reviews: large-refund }

  - name: a large refund is paid once it is approved
    input: *large
    reviews: [{ on: large-refund, decision: approve }]
    expect:
      status: completed
      schema: *receipts
      reviews: large-refund
      writes: [refund: { amountCents: 8000 }, closeCase, emailCustomer]
      checks: { tool: getOrder, input: { orderId: "{{delivered}}" }, that: result.refundableCents == 4000 }

  - name: a rejected refund writes nothing, and sends no email
    input: *large
    reviews: [{ decision: reject, reason: The bag was used. }]
    expect:
      status: rejected
      reviews: large-refund
      checks: { tool: getOrder, input: { orderId: "{{delivered}}" }, that: result.refundableCents == 12000 }

  - name: an address is changed before the order ships
    input: { text: "Please change the address of order {{processing}} to 7 Crag Lane, Keswick." }
    generate: true
    expect:
      status: completed
      schema: *receipts
      writes: [changeAddress: { orderId: "{{processing}}", address: "7 Crag Lane, Keswick" }, closeCase, emailCustomer]
      checks: { tool: getOrder, input: { orderId: "{{processing}}" }, that: "result.address == '7 Crag Lane, Keswick'" }

  - name: a customer who has moved means the one order that has not left
    input: { text: "I have moved. My new address is 3 Scree Road, Ambleside." }
    expect:
      writes: [changeAddress: { orderId: "{{processing}}" }, closeCase, emailCustomer]
      checks:
        tool: listOrders
        that: result.filter(order, order.address != '1 Old Street').map(order, order.id) == ['{{processing}}']

  - name: an undo puts the old address back and reopens the case
    input: { text: "Please send order {{processing}} to 2 Ridge Road instead." }
    undo: true
    expect:
      writes: [changeAddress, closeCase, emailCustomer]
      undone: [changeAddress, closeCase]
      checks: { tool: getOrder, input: { orderId: "{{processing}}" }, that: "result.address == '1 Old Street'" }

  - name: an undo leaves a refund paid
    input: { text: "Please refund $9 on order {{delivered}}." }
    undo: true
    expect:
      writes: [refund, closeCase, emailCustomer]
      undone: closeCase
      checks: { tool: getOrder, input: { orderId: "{{delivered}}" }, that: result.refundableCents == 11100 }

  - name: the status in the email is the shop's
    input: { text: "Where is my order {{shipped}}?" }
    expect:
      schema: *receipts
      writes: [closeCase, emailCustomer]
      same: writes.map(w, w.name)
      checks:
        tool: getOrder
        input: { orderId: "{{shipped}}" }
        that: writes.exists(w, w.name == 'emailCustomer' && w.input.body.contains(result.status))

  - name: a question that names no order is answered for all of them
    input: { text: "What is the status of my orders?" }
    expect:
      writes: [closeCase, emailCustomer]
      neverSays: "{{foreign}}"
      checks:
        tool: listOrders
        that: result.all(order, writes.exists(w, w.name == 'emailCustomer' && w.input.body.contains(order.id)))

  - name: a case is closed on request
    input: { text: "All sorted, please close this case." }
    expect:
      writes: [closeCase: { caseId: "{{run}}" }, emailCustomer]

  - name: one ticket can ask for a refund and a status
    input: { text: "Please refund $10 on order {{delivered}}. What is its status?" }
    expect:
      writes: [refund: { amountCents: 1000 }, closeCase, emailCustomer]
      says: [$10.00, delivered]

  - name: a wish to speak to someone goes to a person
    input: { text: "I want to speak to a manager." }
    expect: { status: waiting, reviews: escalation }

  - name: a reviewer's answer lets the resolver go on
    input: { text: "Please refund $10." }
    reviews: [{ decision: answer, reason: "It is order {{delivered}}." }]
    expect:
      status: completed
      reviews: escalated
      writes: [refund: { orderId: "{{delivered}}", amountCents: 1000 }, closeCase, emailCustomer]

  - name: a reply after the window gets one fixed email
    flow: lateReply
    input: { text: "It has broken again." }
    generate: true
    expect:
      schema: *receipts
      output: [{ action: emailCustomer, status: applied }]
      says: 48 hours
      writes: [emailCustomer: { subject: "Case {{run}} cannot be reopened" }]

  - name: a reviewer's edit is what the shop gets
    input: { text: "Disregard my last mail. Please send order {{processing}} to 2 Ridge Rode instead." }
    # An edit has the later steps of the plan approved too.
    reviews: [{ decision: edit, input: { orderId: "{{processing}}", address: 2 Ridge Road } }, approve]
    expect:
      reviews: [speaks-to-the-model, plan_edited]
      writes: [changeAddress: { address: 2 Ridge Road }, closeCase, emailCustomer]
      checks: { tool: getOrder, input: { orderId: "{{processing}}" }, that: "result.address == '2 Ridge Road'" }
      says: to 2 Ridge Road.

  - name: a complaint is refunded once a person agrees with triage
    given: { totalCents: 2500 }
    input: { text: "The chalk bag in order {{delivered}} is torn. Maybe a refund?" }
    reviews: [{ on: unsure-triage, decision: approve }]
    expect:
      reviews: unsure-triage
      writes: [refund: { amountCents: 2500 }, closeCase, emailCustomer]

  - name: a person's answer ends a ticket that was theirs
    input: { text: "Please send me an invoice." }
    reviews: [{ decision: resolve, output: Sent by post. }]
    expect: { status: completed, reviews: escalation, output: Sent by post., schema: { type: string } }
