# rank_cell_types() beside Augur's procedure on real data, in the folder CELLVERDICT_TEST_DATA, and
# on cohorts with donor effects alone. Usage: Rscript check-cell-ranking.R
library(cellverdict)
options(cli.progress_show_after = Inf)
source(system.file("bench", "augur.R", package = "cellverdict"))
set.seed(1)

kang <- readRDS(file.path(Sys.getenv("CELLVERDICT_TEST_DATA"), "kang2018_ifnb.rds"))
ours <- rank_cell_types(
  kang$counts, "condition", "sample", "cell_type",
  cell_data = kang$meta, folds_by = "cell"
)
for (row in which(ours$status == "ranked")) {
  cells <- kang$meta$cell_type == ours$cell_type[row]
  peer <- plain_augur(kang$counts[, cells], kang$meta$condition[cells], 50)
  cat(sprintf(
    "%-18s ours %.3f  Augur %.3f  standard error of the difference %.3f\n",
    ours$cell_type[row], ours$auc[row], mean(peer), sd(peer) * sqrt(2 / 50)
  ))
}

for (n_donors in c(8, 24)) {
  runs <- replicate(50, {
    cohort <- simulate_cohort(
      n_donors,
      n_genes = 200, n_cell_types = 1, n_cells = 30, effect = 0, donor_sd = 0.7, depth = 500
    )
    rank_by <- function(by) {
      rank_cell_types(cohort, "condition", "sample", "cell_type", folds_by = by)
    }
    held <- rank_by("donor")
    c(held$auc, held$conf_low <= 0.5 && held$conf_high >= 0.5, rank_by("cell")$auc)
  })
  cat(sprintf(
    "%d donors, no disease effect: by donor %.3f (SE %.3f, intervals cover %.0f%%), by cell %.3f\n",
    n_donors, mean(runs[1, ]), sd(runs[1, ]) / sqrt(50), 100 * mean(runs[2, ]), mean(runs[3, ])
  ))
}
