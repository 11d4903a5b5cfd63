# Held-out-study performance of find_panel() on real data, in the folder CELLVERDICT_TEST_DATA, and
# with labels shuffled within studies. Usage: Rscript check-panels.R
library(cellverdict)
options(cli.progress_show_after = Inf)

validate <- function(seed, data, shuffled) {
  set.seed(seed)
  meta <- data$meta
  if (shuffled) meta$phenotype <- ave(meta$phenotype, meta$study, FUN = sample)
  panel <- suppressMessages(find_panel(data[[1]], "phenotype", "study", sample_data = meta))
  unlist(glance(panel)[c("n_genes", "auc", "accuracy", "accuracy_with_controls")])
}

for (name in c("tumour", "colon_msi")) {
  data <- readRDS(file.path(Sys.getenv("CELLVERDICT_TEST_DATA"), "studies", paste0(name, ".rds")))
  for (shuffled in c(FALSE, TRUE)) {
    runs <- sapply(1:10, validate, data, shuffled)
    cat("\n", name, if (shuffled) ", shuffled", ", 10 seeds\n", sep = "")
    print(
      round(cbind(mean = rowMeans(runs), min = apply(runs, 1, min), max = apply(runs, 1, max)), 3)
    )
  }
}
