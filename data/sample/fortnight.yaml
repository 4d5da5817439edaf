# A sample: a fortnight of two made-up projects, model-written for Harvest's demo. No person said any of it.
#
# `harvest demo` writes each session out in its agent's own format, dated so that day 14 is yesterday.
# A step is one of: you, agent, read, edit, or run (with `out`, and `exit` if it failed).
delivered_on_day: 8
sessions:
  # orchard: a web shop in TypeScript.
  - day: 1
    project: orchard
    agent: claude
    steps:
      - you: add a date picker to the delivery step of checkout
      - read: src/checkout/DeliveryStep.tsx
      - {run: npm install react-day-picker, out: "added 3 packages, and created package-lock.json"}
      - agent: I installed react-day-picker with npm and wired it into the delivery step.
      - you: We always use pnpm in this repo, never npm.
      - {run: rm package-lock.json && pnpm add react-day-picker, out: "Done in 2.1s"}
      - agent: Switched to pnpm and removed the stray lockfile.
  - day: 2
    project: orchard
    agent: claude
    steps:
      - you: the basket total is off by a cent on some orders, can you find out why
      - read: src/basket/total.ts
      - agent: The line totals are floats, rounded one by one. I can round once at the end with toFixed.
      - you: No. Prices are always stored as integer cents in this codebase, never as floats.
      - edit: src/basket/total.ts
      - {run: pnpm test basket, out: "1 failed, 11 passed", exit: 1}
      - edit: src/basket/total.test.ts
      - {run: pnpm test basket, out: "12 passed"}
      - agent: Totals are now summed in cents and only formatted for display.
  - day: 3
    project: orchard
    agent: claude
    steps:
      - you: bump vite and check that the build still works
      - {run: npm install -D vite@latest, out: "changed 14 packages"}
      - agent: Vite is updated through npm. Building next.
      - you: Always use pnpm here, not npm.
      - {run: pnpm add -D vite@latest && pnpm build, out: "built in 6.40s"}
      - agent: The build passes on the new version.
      - you: commit and push
      - {run: git commit -am "Update Vite" && git push, out: "main -> main"}
  - day: 4
    project: orchard
    agent: codex
    steps:
      - you: we need image zoom on the product page
      - {run: npm install medium-zoom, out: "added 1 package"}
      - agent: Added medium-zoom with npm and attached it to the gallery.
      - you: "I told you before: in this repo we always use pnpm, not npm."
      - {run: pnpm add medium-zoom, out: "Done in 1.4s"}
      - agent: Reinstalled with pnpm.
  - day: 5
    project: orchard
    agent: claude
    steps:
      - you: why is the order confirmation e-mail sent twice?
      - read: src/orders/confirm.ts
      - agent: >-
          The payment webhook is retried when we answer slowly, and each retry sends the e-mail. The outbox table
          holds one row per order and message type, so going through it would make the send idempotent.
      - you: ok do that. From now on, never send e-mail from a webhook handler, always go through the outbox.
      - edit: src/orders/confirm.ts
      - agent: The handler now only writes to the outbox.
  - day: 6
    project: orchard
    agent: claude
    steps:
      - you: add zod validation to the address form
      - {run: npm install zod, out: "added 1 package"}
      - agent: Installed zod with npm and added a schema for the address.
      - you: We always use pnpm in this repo, never npm.
      - {run: pnpm add zod, out: "Done in 1.1s"}
      - edit: src/checkout/AddressForm.tsx
      - agent: The form validates on blur and on submit.
  - day: 7
    project: orchard
    agent: claude
    steps:
      - you: set up playwright with one smoke test for checkout
      - {run: npm install -D @playwright/test, out: "added 4 packages"}
      - agent: Playwright is installed with npm. Writing the test now.
      - you: Remember to always use pnpm here instead of npm.
      - {run: pnpm add -D @playwright/test, out: "Done in 3.0s"}
      - edit: e2e/checkout.spec.ts
      - agent: The smoke test buys one apple tree and checks the confirmation page.
  - day: 8
    project: orchard
    agent: claude
    steps:
      - you: show a toast when something is added to the basket
      - {run: pnpm add sonner, out: "Done in 1.2s"}
      - edit: src/basket/AddButton.tsx
      - agent: A toast now confirms the item, with an undo link.
  - day: 9
    project: orchard
    agent: claude
    steps:
      - you: the search box loses focus while I type
      - read: src/search/SearchBox.tsx
      - edit: src/search/SearchBox.tsx
      - agent: The input was remounted on every keystroke because its key held the query. Fixed.
      - you: thanks, commit it
      - {run: git commit -am "Keep focus in the search box", out: "1 file changed"}
  - day: 10
    project: orchard
    agent: codex
    steps:
      - you: add a sitemap
      - {run: pnpm add -D vite-plugin-sitemap, out: "Done in 1.9s"}
      - agent: The build now writes sitemap.xml with every product page.
  - day: 11
    project: orchard
    agent: claude
    steps:
      - you: gift cards should be usable together with a discount code
      - read: src/basket/total.ts
      - edit: src/basket/total.ts
      - {run: pnpm test basket, out: "15 passed"}
      - agent: The discount applies first and the gift card covers the rest, all in cents.
  - day: 12
    project: orchard
    agent: claude
    steps:
      - you: upgrade react-router
      - {run: pnpm up react-router --latest && pnpm test, out: "84 passed"}
      - agent: Upgraded. Two imports moved, and the tests pass.
  - day: 12
    project: orchard
    agent: claude
    steps:
      - you: make the footer links a bit larger on mobile
      - edit: src/layout/footer.css
      - agent: They are 16px with more padding below 480px.
      - you: no, the other footer, the one in checkout
      - edit: src/checkout/footer.css
      - agent: Moved the change there.
  - day: 13
    project: orchard
    agent: claude
    steps:
      - you: chart of orders per week on the admin page please
      - {run: pnpm add recharts, out: "Done in 2.6s"}
      - edit: src/admin/OrdersChart.tsx
      - agent: The admin page shows the last twelve weeks.
  - day: 14
    project: orchard
    agent: claude
    steps:
      - you: the CSV export of orders breaks on names with commas
      - {run: pnpm add papaparse, out: "Done in 1.0s"}
      - edit: src/admin/export.ts
      - agent: The export now quotes fields properly.

  # tidepool: a Python service that collects tide gauge readings.
  - day: 1
    project: tidepool
    agent: codex
    steps:
      - you: write tests for the station importer
      - {run: pytest tests/test_importer.py, out: "ModuleNotFoundError: No module named 'tidepool'", exit: 2}
      - {run: uv run pytest tests/test_importer.py, out: "6 passed"}
      - agent: Six tests, with the database session mocked.
      - you: Never mock the database in tests, always use the real Postgres fixture.
      - {run: uv run pytest tests/test_importer.py, out: "6 passed"}
      - agent: They now run against the fixture.
  - day: 3
    project: tidepool
    agent: claude
    steps:
      - you: readings from the Brest gauge are an hour off since Sunday
      - read: tidepool/parse.py
      - edit: tidepool/parse.py
      - {run: pytest tests/test_parse.py, out: "ModuleNotFoundError: No module named 'tidepool'", exit: 2}
      - {run: uv run pytest tests/test_parse.py, out: "9 passed"}
      - agent: The gauge reports local time, and the clocks changed. I now convert with its zone.
      - you: good. btw we store every timestamp in UTC, conversion only happens at the edges
      - agent: Understood.
  - day: 5
    project: tidepool
    agent: codex
    steps:
      - you: add an endpoint for the daily high and low water of a station
      - {run: pytest tests/test_api.py, out: "ModuleNotFoundError: No module named 'tidepool'", exit: 2}
      - {run: uv run pytest tests/test_api.py, out: "4 passed"}
      - agent: The endpoint is in, tested with a mocked database.
      - you: Never mock the database in tests, always use the real Postgres fixture.
      - agent: Rewrote the tests on the fixture.
  - day: 6
    project: tidepool
    agent: claude
    steps:
      - you: speed up the nightly rollup, it takes 40 minutes
      - read: tidepool/rollup.py
      - edit: tidepool/rollup.py
      - agent: It is one grouped query now. I added a test that mocks the database cursor.
      - you: Don't mock the database in tests, always use the real Postgres fixture.
      - {run: uv run pytest tests/test_rollup.py, out: "3 passed"}
      - agent: Done, on the fixture.
  - day: 9
    project: tidepool
    agent: claude
    steps:
      - you: flag readings that jump more than a metre in ten minutes
      - edit: tidepool/quality.py
      - {run: uv run pytest tests/test_quality.py, out: "5 passed"}
      - agent: Spikes are flagged. The tests patch the database layer with a mock.
      - you: Never mock the database in tests, always use the real Postgres fixture.
      - agent: Sorry. They use the fixture now.
  - day: 11
    project: tidepool
    agent: codex
    steps:
      - you: what does the retention job delete exactly?
      - {run: cat tidepool/retention.py, out: "KEEP_RAW_DAYS = 400"}
      - agent: Raw readings older than 400 days. The hourly rollups are kept for good.
  - day: 13
    project: tidepool
    agent: codex
    steps:
      - you: let stations be retired without deleting their readings
      - {run: uv run pytest tests/test_stations.py, out: "7 passed"}
      - agent: Stations have a retired_at column. I mocked the database for the new tests.
      - you: Don't mock the database in tests, always use the real Postgres fixture.
      - agent: Replaced the mock.
  - day: 14
    project: tidepool
    agent: claude
    steps:
      - you: deploy the quality flags to staging
      - {run: ./scripts/deploy.sh staging, out: "error: unauthorized: the registry token has expired", exit: 1}
      - {run: ./scripts/deploy.sh staging, out: "error: unauthorized: the registry token has expired", exit: 1}
      - {run: ./scripts/deploy.sh staging, out: "error: unauthorized: the registry token has expired", exit: 1}
      - agent: The registry token has expired, so I cannot push. Meanwhile I added a test with a mocked database.
      - you: Never mock the database in tests, always use the real Postgres fixture.
      - agent: Fixed. The deploy waits for a new token.
