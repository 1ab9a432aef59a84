name: Release

# A tag such as v0.3.0 builds the tarballs and the wheels, tries them, and attaches them to a draft release.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version in Cargo.toml
        if: github.ref_type == 'tag'
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make dist wheel
      - run: cd dist && sha256sum -- * > SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  # Each tarball goes into the official images, on its own kind of processor, as docs/install.md describes.
  images:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        repository: [redis, valkey/valkey]
        system:
          - { platform: linux-x86_64, runner: ubuntu-24.04, tag: latest }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm, tag: latest }
          - { platform: linux-x86_64-musl, runner: ubuntu-24.04, tag: alpine }
    runs-on: ${{ matrix.system.runner }}
    timeout-minutes: 10
    env:
      IMAGE: ${{ matrix.repository }}:${{ matrix.system.tag }}
      PLATFORM: ${{ matrix.system.platform }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: mkdir ngram && tar -xzf ngram-*-"$PLATFORM".tar.gz -C ngram --strip-components=1
      - run: docker run -d --name ngram -v "$PWD/ngram:/opt/ngram:ro" "$IMAGE" --loadmodule /opt/ngram/lib/ngram/libngram.so
      - name: Count a text and read it back
        run: |
          timeout 30 sh -c 'until docker logs ngram | grep -q "Ready to accept"; do sleep 1; done'
          echo "to be or not to be" | docker exec -i ngram /opt/ngram/bin/ngram count en - --order 2 --tokens words
          test "$(docker exec ngram /opt/ngram/bin/ngram get en "to be")" = "$(printf 'to be\t2')"
      - if: failure()
        run: docker logs ngram

  publish:
    if: github.ref_type == 'tag'
    needs: images
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
