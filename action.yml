name: beamc build
description: Compiles an Erlang, Elixir or Gleam release into native executables

inputs:
  inputs:
    description: What to build, one path to a line. The default is the release of the project in working-directory.
  targets:
    description: The machines to build for, separated by commas.
    default: x86_64-linux
  output:
    description: Where to write each executable. The default is the program's name.
  options:
    description: Further arguments of `beamc build`, one to a line.
  working-directory:
    description: Where to run beamc.
    default: .
  version:
    description: The tag of the beamc release to use. The default is the one after `@` in `uses`.
  archive:
    description: A tarball of beamc, with SHA256SUMS beside it, to use in place of a release.
  cache:
    description: Whether to keep compiled modules between runs.
    default: "true"

outputs:
  executables:
    description: The absolute paths of the executables, one to a line.
    value: ${{ steps.build.outputs.executables }}
  sboms:
    description: The absolute paths of their bills of materials, one to a line.
    value: ${{ steps.build.outputs.sboms }}

# Inputs reach the scripts through the environment, so that no shell reads them as code.
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/install.sh"'
      env:
        REPOSITORY: ${{ github.action_repository }}
        VERSION: ${{ inputs.version || github.action_ref }}
        ARCHIVE: ${{ inputs.archive }}
        BUILD: ${{ toJSON(inputs) }}
    # A saved cache cannot be changed, so each run saves a new one and starts from the latest.
    - if: inputs.cache == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ steps.install.outputs.cache-directory }}
        key: ${{ steps.install.outputs.cache-key }}-${{ github.run_id }}
        restore-keys: ${{ steps.install.outputs.cache-key }}-
    - id: build
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/build.sh"'
      working-directory: ${{ inputs.working-directory }}
      env:
        BEAMC_CACHE_DIR: ${{ steps.install.outputs.cache-directory }}
        INPUTS: ${{ inputs.inputs }}
        TARGETS: ${{ inputs.targets }}
        OUTPUT: ${{ inputs.output }}
        OPTIONS: ${{ inputs.options }}
