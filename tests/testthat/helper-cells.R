# Outputs of cna, scanpy and shap on synthetic inputs; see fixtures/cells/README.md.
cell_fixture <- function(name) {
  utils::read.csv(test_path("fixtures", "cells", paste0(name, ".csv.gz")))
}
