name: Docs

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  pages: write
  id-token: write

concurrency:
  group: pages

jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: quarto-dev/quarto-actions/setup@v2
        with:
          version: 1.9.38
      - id: pages
        uses: actions/configure-pages@v6
      - name: Give the sitemap its host
        env:
          SITE_URL: ${{ steps.pages.outputs.base_url }}
        run: 'echo "website: {site-url: $SITE_URL}" >nbs/site-url.yml'
      - run: make docs test-site
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _docs
      - id: deployment
        uses: actions/deploy-pages@v5
