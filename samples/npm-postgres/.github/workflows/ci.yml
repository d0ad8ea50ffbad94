on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    services:
      postgres:
        image: postgres:16
        env:
          POSTGRES_USER: library
          POSTGRES_PASSWORD: library
        ports: ["5432:5432"]
    env:
      DATABASE_URL: postgresql://library:library@localhost:5432/library
    steps:
      - uses: actions/checkout@v4
      - run: npm install
      - name: Migrate
        run: psql "$DATABASE_URL" -f schema.sql
      - run: npm test
