name: Bundle

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # A bundle runs on the system that built it and on newer ones, so this is the oldest that is supported.
  ubuntu:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install -y xvfb binutils clang-15 libclc-15
      - run: scripts/bundle
      - run: xvfb-run --auto-servernum dist/inspector/inspector self-test
      - uses: actions/upload-artifact@v4
        with:
          name: kernel-inspector-linux
          path: dist/*.tar.gz

  windows:
    runs-on: windows-2022
    defaults:
      run:
        shell: cmd
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: scripts\bundle.cmd
      - run: dist\inspector\inspector.exe self-test
      - uses: actions/upload-artifact@v4
        with:
          name: kernel-inspector-windows
          path: dist/*.zip
