name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the plugin, its archive and its krew manifest
        run: |
          downloads="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          python3 build.py --base-url "$downloads" --index dist/index
      - name: Check that the tag is the plugin's version
        run: |
          version=$(dist/kubectl-unstick --version)
          if [ "$version" != "kubectl-unstick ${GITHUB_REF_NAME#v}" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but the build is $version"
            exit 1
          fi
      - name: Take the notes from the changelog
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" \
            '/^## /{ wanted = ($2 == version); next } wanted' CHANGELOG.md >dist/notes.md
          if [ ! -s dist/notes.md ]; then
            echo "::error::CHANGELOG.md has no section for $GITHUB_REF_NAME"
            exit 1
          fi
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file dist/notes.md \
            dist/kubectl-unstick dist/kubectl-unstick-*.tar.gz dist/index/plugins/unstick.yaml
