format: jb-book
root: notebooks/welcome
parts:
  - caption: Choosing a treatment
    chapters:
      - file: notebooks/pai/review
      - file: notebooks/pai/advantage
      - file: notebooks/pai/traditional
      - file: notebooks/pai/advanced
      - file: notebooks/pai/comparison
      - file: notebooks/pai/real_trials
      - file: notebooks/pai/gain
      - file: notebooks/pai/direct
      - file: notebooks/pai/who_benefits
      - file: notebooks/pai/follow_up
      - file: notebooks/pai/exploratory
      - file: notebooks/pai/drivers
      - file: notebooks/pai/simulation_study
      - file: notebooks/pai/power
  - caption: Acting on a risk
    chapters:
      - file: notebooks/adapt/utilities
      - file: notebooks/adapt/ct
      - file: notebooks/adapt/mammography
      - file: notebooks/adapt/gray_zone
      - file: notebooks/adapt/miscalibration
      - file: notebooks/adapt/real_models
      - file: notebooks/adapt/benefit
  - caption: Your own data
    chapters:
      - file: book/first-analysis
      - file: book/pai-report
      - file: book/adapt-report
      - file: book/probast-report
      - file: book/files
      - file: book/authors-script
      - file: book/cluster
      - file: book/checklist
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/limits
      - file: book/reproduced
      - file: book/benchmarks
      - file: book/api
      - file: book/contributing
      - file: book/references
