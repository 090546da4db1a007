# For --sdm conda and for Dockerfile. Snakemake copies this file elsewhere, so it repeats the pins of
# requirements.txt; a test keeps the two alike.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - kaldi=5.5.1172=cpu*
  - pip
  - pip:
      - av==18.1.1
      - GitPython==3.2.1
      - google-cloud-storage==3.18.2
      - jinja2==3.1.6
      - kaldi-native-fbank==1.23.0
      - kaldi-native-io==1.23.0
      - kaldialign==0.12.0
      - matplotlib==3.11.2
      - numpy==2.4.6
      - nvidia-ml-py==13.620.70
      - pandas==3.1.2
      - platformdirs==4.16.0
      - praatio==6.2.2
      - psutil==7.2.2
      - py-rattler==0.30.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - requests==2.34.2
      - rich==15.0.0
      - safetensors==0.8.0
      - snakemake==9.27.2
      - snakemake-executor-plugin-cluster-generic==1.0.9
      - snakemake-executor-plugin-slurm==2.8.0
      - snakemake-executor-plugin-slurm-jobstep==0.6.1
      - soundfile==0.14.0
      - soxr==1.2.0
      - tensorboardX==2.6.5
      - torch==2.13.0
      - typer==0.29.5
      - urllib3==2.8.1
