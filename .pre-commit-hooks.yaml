- id: kernel-inspector
  name: Build and check GPU kernels
  description: Builds CUDA and OpenCL files for the devices of inspector.toml, and holds them to its budgets.
  entry: inspector build --strict
  language: python
  files: \.(cu|cl|opencl)$
  # One run builds its files side by side.
  require_serial: true
