# Builds the wheel and the command for each platform. A tag such as v0.1.0 puts them in a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The containers have an old glibc, so that what they build runs on most systems.
          - platform: linux-x86_64
            runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - platform: linux-aarch64
            runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - platform: macos-aarch64
            runner: macos-15
          - platform: macos-x86_64
            runner: macos-15-intel
          - platform: windows-x86_64
            runner: windows-2025
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      CARGO_PROFILE_RELEASE_STRIP: symbols
      AWS_LC_SYS_PREBUILT_NASM: 1
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - if: ${{ !matrix.container }}
        uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: ${{ matrix.container }}
        run: |
          echo /opt/python/cp311-cp311/bin >>"$GITHUB_PATH"
          echo "MATURIN_PEP517_ARGS=--compatibility manylinux_2_28" >>"$GITHUB_ENV"
      - name: Build
        run: python -m pip wheel --verbose --wheel-dir dist .
      - name: Install the wheel and run the main job
        run: |
          python -m pip install dist/*.whl
          cd "$(mktemp -d)"
          printf 'id,price\n1,10\n2,20\n' >monday.csv
          printf 'id,price\n1,10\n2,25\n' >tuesday.csv
          rowprint track monday.csv --into prices --key id
          python -c 'import rowprint; assert rowprint.track("tuesday.csv", "prices").updated == 1'
          rowprint verify prices
      - name: Pack the command
        run: |
          name=rowprint-$PLATFORM
          rowprint man "$name/man"
          mkdir "$name/completions"
          for shell in bash fish powershell zsh; do
            rowprint completions "$shell" >"$name/completions/rowprint.$shell"
          done
          program=target/release/rowprint
          if [[ $RUNNER_OS == Windows ]]; then program+=.exe; fi
          cp "$program" README.md LICENSE-* "$name"
          tar -czf "dist/$name.tar.gz" "$name"
      - if: ${{ matrix.platform == 'linux-x86_64' }}
        run: python -m pip install build && python -m build --sdist --outdir dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  release:
    if: ${{ github.ref_type == 'tag' }}
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
