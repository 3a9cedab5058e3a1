# Publishes the tarball of ./x dist when a tag such as v0.1.0 is pushed.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  dist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Put the runner's conda on PATH
        run: echo "$CONDA/condabin" >>"$GITHUB_PATH"
      - run: .ci/run
      - run: BEAMC_OTP=27 ./x test ::native
      - run: BEAMC_OTP=29 ./x test ::native
      - run: ./x dist
      - name: Check that the tag names this version
        run: test -f "target/dist/beamc-${GITHUB_REF_NAME#v}-x86_64-linux.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: |
            target/dist/*.tar.gz
            target/dist/SHA256SUMS

  # On a machine without the toolchain, as a user would.
  try:
    needs: dist
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: erlef/setup-beam@v1
        with:
          otp-version: "28"
          elixir-version: "1.19"
      - run: MIX_ENV=prod mix release
        working-directory: examples/mix_release
      - id: archive
        run: echo "path=$(echo dist/*.tar.gz)" >>"$GITHUB_OUTPUT"
      - uses: ./
        with:
          archive: ${{ steps.archive.outputs.path }}
          working-directory: examples/mix_release
          targets: x86_64-linux,aarch64-linux,armv7-linux
          cache: "false"
      - name: Run the example in an empty image
        working-directory: examples/mix_release
        shell: bash
        run: |
          docker build --file ../docker/Dockerfile --tag shop .
          docker run --rm shop | diff expected.txt -

  publish:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
