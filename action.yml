name: resolver
description: Build and verify a library that has only the TensorFlow kernels that your models need.

inputs:
  models:
    description: The models, one path on each line. Default is those of resolver.toml.
    default: ""
  build-file:
    description: A BUILD file to check and rebuild. Without one, `resolver build` is run.
    default: ""
  options:
    description: Flags for both the check and the build, such as --tf or --signature.
    default: ""
  build-options:
    description: Flags for the build alone, such as --platform or --max-size.
    default: ""
  working-directory:
    description: The folder in which the paths start.
    default: .
  artifact:
    description: The name under which the result is uploaded. Each job needs its own.
    default: library
  fail-if-stale:
    description: Unless this is false, a stale BUILD file fails the job, after the upload.
    default: "true"

outputs:
  out:
    description: The folder that holds what was built.
    value: ${{ steps.build.outputs.out }}
  stale:
    description: Whether the BUILD file lacked something, as true or false. Empty without one.
    value: ${{ steps.check.outputs.stale }}

# Values reach the scripts only through `env`, so that no shell ever reads them as code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install resolver
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/resolver-XXXXXX")
        "$PYTHON" -m venv --without-pip "$venv"
        "$PYTHON" -m pip --python "$venv" install --quiet --no-compile \
          --constraint "$GITHUB_ACTION_PATH/requirements-dev.txt" "$GITHUB_ACTION_PATH"
        echo "python=$venv/bin/python" >>"$GITHUB_OUTPUT"

    - name: Find the cache
      id: before
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        ARTIFACT: ${{ inputs.artifact }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/tools/action.py" cache'

    - name: Restore the downloads
      id: downloads
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.before.outputs.downloads-path }}
        key: ${{ steps.before.outputs.downloads-prefix }}
        restore-keys: ${{ steps.before.outputs.downloads-prefix }}

    - name: Restore the objects
      id: objects
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.before.outputs.objects-path }}
        key: ${{ steps.before.outputs.objects-prefix }}
        restore-keys: ${{ steps.before.outputs.objects-prefix }}

    - name: Check that the BUILD file covers the models
      id: check
      if: inputs.build-file != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        MODELS: ${{ inputs.models }}
        BUILD_FILE: ${{ inputs.build-file }}
        OPTIONS: ${{ inputs.options }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/tools/action.py" check'

    - name: Build and verify
      id: build
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        MODELS: ${{ inputs.models }}
        BUILD_FILE: ${{ inputs.build-file }}
        OPTIONS: ${{ inputs.options }}
        BUILD_OPTIONS: ${{ inputs.build-options }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/tools/action.py" build'

    - name: Upload
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.build.outputs.out }}
        if-no-files-found: error

    # A run that fails or is out of time keeps its work too, and the next one goes on from there.
    - name: Look for changes in the cache
      id: after
      if: always() && steps.objects.outcome == 'success'
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        ARTIFACT: ${{ inputs.artifact }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/tools/action.py" cache'

    - name: Save the objects
      if: >-
        always() && steps.after.outputs.objects-key != ''
        && steps.after.outputs.objects-key != steps.objects.outputs.cache-matched-key
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.after.outputs.objects-path }}
        key: ${{ steps.after.outputs.objects-key }}

    - name: Save the downloads
      if: >-
        always() && steps.after.outputs.downloads-key != ''
        && steps.after.outputs.downloads-key != steps.downloads.outputs.cache-matched-key
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.after.outputs.downloads-path }}
        key: ${{ steps.after.outputs.downloads-key }}

    - name: Fail for a stale BUILD file
      if: steps.check.outputs.stale == 'true' && inputs.fail-if-stale != 'false'
      shell: bash
      run: |
        echo "::error::The BUILD file is stale. Apply the patch in the job's summary."
        exit 1
