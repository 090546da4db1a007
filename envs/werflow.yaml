channels:
  - conda-forge
dependencies:
  - python=3.11
  - kaldi=5.5.1172=cpu*
  - pip
  - pip:
      - -r requirements.txt
