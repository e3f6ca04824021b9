format: jb-book
root: book/index
parts:
  - caption: The papers
    chapters:
      - file: notebooks/factorized_lenet
      - file: notebooks/multiscale_fusion
      - file: notebooks/recurrent_conv
      - file: notebooks/asymmetric_elm
      - file: notebooks/pca_init
  - caption: The study
    chapters:
      - file: book/discussion
      - file: book/claims
      - file: book/method
      - file: book/glossary
      - file: book/references
  - caption: Rerunning
    chapters:
      - file: book/guide/index
        sections:
          - file: book/guide/running
          - file: book/guide/notebooks
          - file: book/guide/records
          - file: book/guide/recipes
          - file: book/guide/data
          - file: book/guide/library
          - file: book/guide/new-paper
          - file: book/guide/cluster
          - file: book/guide/speed
          - file: book/guide/contributing
