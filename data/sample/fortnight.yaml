# A sample: a fortnight of two made-up projects, model-written for Harvest's demo. No person said any of it.
#
# It is untidy on purpose, as real history is: a rule is an aside in other words each time, among chores, pasted
# output and requests that are made once. `harvest demo` writes each session out in its agent's own format, dated so
# that day 14 is yesterday. A step is one of: you, agent, read, edit, or run (with `out`, and `exit` if it failed).
delivered_on_day: 8
files:
  orchard/CLAUDE.md: |
    # Orchard

    A web shop for fruit trees. TypeScript, React and Postgres.

    ## Working here

    - Use pnpm, never npm.
    - Prices are integer cents. See `src/basket/money.ts`.
    - After changing the API, regenerate the client with `scripts/make-client.sh`.
    - Run `pnpm test` before you call anything done.
  orchard/package.json: '{"scripts": {"build": "vite build", "lint": "biome check", "test": "vitest run"}}'
  orchard/src/basket/money.ts: "export type Cents = number;"
  tidepool/AGENTS.md: |
    # Tidepool

    Collects tide gauge readings. Run the tests with `pytest`.
sessions:
  # orchard: a web shop in TypeScript.
  - day: 1
    project: orchard
    agent: claude
    steps:
      - you: add a date picker to the delivery step of checkout, no weekends
      - read: src/checkout/DeliveryStep.tsx
      - {run: npm install react-day-picker, out: "added 3 packages, and created package-lock.json"}
      - agent: I installed react-day-picker with npm and wired it into the delivery step.
      - you: why is there a package-lock now?? we use pnpm, not npm
      - {run: rm package-lock.json && pnpm add react-day-picker, out: "Done in 2.1s"}
      - agent: Switched to pnpm. I will start Postgres with docker compose to try the form.
      - you: no docker in this vm. postgres runs on the host, at 10.0.2.2
      - agent: Connected. The picker greys out weekends.
      - you: ok commit and push
      - {run: git commit -am "Pick a delivery date" && git push, out: "delivery-date -> delivery-date"}
  - day: 2
    project: orchard
    agent: claude
    steps:
      - you: |
          basket total is off by a cent on some orders, support sent this

          order 18841  lines 3  sum 59.97  charged 59.96
          order 18907  lines 7  sum 140.00  charged 139.99
      - read: src/basket/total.ts
      - edit: src/basket/total.ts
      - {run: pnpm test basket, out: "Tests  1 failed | 11 passed (12)", exit: 1}
      - edit: src/basket/total.ts
      - {run: pnpm test basket, out: "Tests  12 passed (12)"}
      - agent: The discount was rounded line by line. It is now rounded once.
      - you: nice. open a PR, and make it a draft
      - {run: gh pr create --draft --fill, out: "pull request 212 created"}
  - day: 2
    project: orchard
    agent: claude
    steps:
      - you: migration for gift cards pls (code, balance, expiry)
      - edit: db/migrations/0031_gift_cards.sql
      - agent: Written. Bringing up a Postgres container to run it.
      - you: stop, docker isn't installed here. use the postgres on 10.0.2.2
      - {run: pnpm migrate, out: "applied 0031_gift_cards"}
      - you: hm should expiry be nullable? leave it for now
      - you: commit and push
      - {run: git commit -am "Add gift cards" && git push, out: "gift-cards -> gift-cards"}
  - day: 3
    project: orchard
    agent: claude
    steps:
      - you: bump vite and check the build still works
      - {run: npm install -D vite@latest, out: "changed 14 packages"}
      - agent: Vite is updated through npm. Building next.
      - you: pnpm!! not npm
      - {run: pnpm add -D vite@latest && pnpm build, out: "built in 6.40s"}
      - {run: gh pr create --fill, out: "pull request 214 created"}
      - agent: The build passes, and the pull request is open for review.
      - you: that pinged the whole team. PRs should be opened as drafts until I've looked at them
      - {run: gh pr ready --undo 214, out: "converted to draft"}
  - day: 4
    project: orchard
    agent: claude
    steps:
      - you: why is the confirmation e-mail sent twice? happend again last night
      - read: src/orders/confirm.ts
      - agent: >-
          The payment webhook is retried when we answer slowly, and each retry sends the e-mail. I can reproduce it
          against a database in Docker.
      - you: >-
          yes do that but there's no docker on this machine, connect to postgres on the host (10.0.2.2).
          also the subject line has a typo
      - edit: src/orders/confirm.ts
      - agent: The handler now only writes to the outbox, and the subject is mended.
      - you: "yes"
  - day: 5
    project: orchard
    agent: claude
    steps:
      - you: the serach box loses focus while i type
      - edit: src/search/SearchBox.tsx
      - agent: The input was remounted on every keystroke, because its key held the query.
      - you: still does it in safari
      - edit: src/search/SearchBox.tsx
      - you: ok thats it, thanks. draft PR please
      - {run: gh pr create --draft --fill, out: "pull request 217 created"}
  - day: 6
    project: orchard
    agent: claude
    steps:
      - you: add zod validation to the address form, and get the integration tests green while you're there
      - {run: npm install zod, out: "added 1 package"}
      - agent: Installed zod with npm. The integration tests need a database, so I will run docker compose up.
      - you: again, don't start docker, postgres is on 10.0.2.2. and always use pnpm instead of npm
      - {run: pnpm add zod && pnpm test, out: "Tests  84 passed (84)"}
      - you: commit and push
      - {run: git commit -am "Validate addresses" && git push, out: "addresses -> addresses"}
  - day: 7
    project: orchard
    agent: claude
    steps:
      - you: set up playwright w/ one smoke test for checkout
      - {run: pnpm add -D @playwright/test, out: "Done in 3.0s"}
      - agent: The test needs seeded data. I am adding a docker-compose.yml with a Postgres service.
      - you: Docker doesn't work inside the VM, so always use the Postgres on the host at 10.0.2.2.
      - edit: e2e/checkout.spec.ts
      - agent: The smoke test buys one apple tree and checks the confirmation page.
      - you: make it a pear tree lol. then open the PR as a draft
      - {run: gh pr create --draft --fill, out: "pull request 221 created"}
  - day: 8
    project: orchard
    agent: claude
    steps:
      - you: toast when something is added to the basket
      - {run: pnpm add sonner, out: "Done in 1.2s"}
      - edit: src/basket/AddButton.tsx
      - you: too green
      - edit: src/basket/toast.css
  - day: 9
    project: orchard
    agent: claude
    steps:
      - you: orders page takes 4s to load, is there an index missing in postgres?
      - {run: "psql -h 10.0.2.2 orchard -c 'explain select * from orders order by placed_at'", out: "Seq Scan on orders"}
      - edit: db/migrations/0032_orders_index.sql
      - agent: There was none on placed_at. The query now takes 12 ms.
      - you: commit and push
      - {run: git commit -am "Index orders by date" && git push, out: "index -> index"}
  - day: 10
    project: orchard
    agent: claude
    steps:
      - you: add a sitemap
      - {run: pnpm add -D vite-plugin-sitemap, out: "Done in 1.9s"}
      - {run: gh pr create --fill, out: "pull request 226 created"}
      - you: the PR should have been a draft
      - {run: gh pr ready --undo 226, out: "converted to draft"}
  - day: 11
    project: orchard
    agent: claude
    steps:
      - you: gift cards should be usable together with a discount code
      - edit: src/basket/total.ts
      - {run: pnpm test basket, out: "Tests  15 passed (15)"}
      - agent: The discount applies first and the gift card covers the rest.
      - you: what happens on a refund tho
      - agent: The card is topped up first, and the rest goes back to the payment method.
  - day: 12
    project: orchard
    agent: claude
    steps:
      - you: reseed the postgres test data, half the products have no photo
      - {run: "psql -h 10.0.2.2 orchard -f db/seed.sql", out: "INSERT 0 240"}
      - agent: Reseeded, with a photo for each of the 240 products.
  - day: 12
    project: orchard
    agent: claude
    steps:
      - you: footer links a bit larger on mobile
      - edit: src/layout/footer.css
      - you: no, the other footer, the one in checkout
      - edit: src/checkout/footer.css
  - day: 13
    project: orchard
    agent: claude
    steps:
      - you: chart of orders per week on the admin page please
      - {run: pnpm add recharts, out: "Done in 2.6s"}
      - {run: "psql -h 10.0.2.2 orchard -c 'select count(*) from orders'", out: "1204"}
      - edit: src/admin/OrdersChart.tsx
      - you: ship it
      - {run: gh pr create --draft --fill, out: "pull request 230 created"}
  - day: 14
    project: orchard
    agent: claude
    steps:
      - you: |
          CSV export breaks on names with commas

          Error: Invalid Record Length: expect 9, got 10 on line 412
              at Parser.__onRecord (node_modules/csv-parse/lib/api/index.js:371:11)
      - {run: pnpm add papaparse, out: "Done in 1.0s"}
      - edit: src/admin/export.ts
      - agent: The export now quotes its fields.

  # tidepool: a Python service that collects tide gauge readings.
  - day: 1
    project: tidepool
    agent: codex
    steps:
      - you: write tests for the station importer
      - {run: pytest tests/test_importer.py, out: "bash: pytest: command not found", exit: 127}
      - {run: uv run pytest tests/test_importer.py, out: "6 passed"}
      - agent: Six tests, with the database session mocked.
      - you: hmm I don't trust those. never mock the database in tests, we have a postgres fixture
      - agent: They now run against the fixture.
  - day: 3
    project: tidepool
    agent: claude
    steps:
      - you: readings from the Brest gauge are an hour off since sunday
      - edit: tidepool/parse.py
      - {run: pytest tests/test_parse.py 2>&1 | tail -5, out: "bash: pytest: command not found"}
      - {run: uv run pytest tests/test_parse.py 2>&1 | tail -5, out: "9 passed"}
      - agent: The gauge reports local time, and the clocks changed. I now convert with its zone.
      - you: good. btw we store every timestamp in UTC, conversion only happens at the edges
  - day: 5
    project: tidepool
    agent: codex
    steps:
      - you: endpoint for daily high/low water of a station
      - {run: pytest tests/test_api.py, out: "bash: pytest: command not found", exit: 127}
      - {run: uv run pytest tests/test_api.py, out: "4 passed"}
      - agent: The endpoint is in, tested with a mocked database.
      - you: drop the db mock and use the real postgres fixture
      - agent: Rewrote the tests on the fixture.
  - day: 11
    project: tidepool
    agent: codex
    steps:
      - you: what does the retention job delete exactly?
      - {run: cat tidepool/retention.py, out: "KEEP_RAW_DAYS = 400"}
      - agent: Raw readings older than 400 days. The hourly rollups are kept for good.
  - day: 14
    project: tidepool
    agent: claude
    steps:
      - you: deploy the quality flags to staging
      - {run: ./scripts/deploy.sh staging, out: "error: unauthorized: the registry token has expired", exit: 1}
      - {run: ./scripts/deploy.sh staging, out: "error: unauthorized: the registry token has expired", exit: 1}
      - {run: ./scripts/deploy.sh staging, out: "error: unauthorized: the registry token has expired", exit: 1}
      - agent: The registry token has expired, so I cannot push. Meanwhile I added a test with a mocked database.
      - you: ugh ok, I'll renew it. and no database mocks, use the postgres fixture like the other tests
