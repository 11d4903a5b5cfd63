# Everything but the solver and the classifier: on a small input, a usual one, and ten times that.
# Ten times the input may cost fifteen times the CPU time and the memory. Needs Linux and rhdf5.
source(file.path(bench_folder, "files.R"), local = TRUE)

megabytes <- function(field) {
  line <- grep(field, readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("\\D", "", line)) / 1024
}

size_of <- function(x) {
  files <- if (is.character(x)) c(x, list.files(x, full.names = TRUE))
  sum(utils::object.size(x), if (!is.null(files)) file.size(files)) / 2^20
}

# CPU seconds, and the megabytes of the input plus the rise of the process to its peak. Memory that
# the process reuses does not show in that rise, so it counts as at least the result and 10 MB.
cost_of <- function(job, input) {
  invisible(gc())
  cat("5", file = "/proc/self/clear_refs")
  before <- megabytes("^VmRSS")
  run <- function() {
    time <- system.time(gcFirst = FALSE, {
      utils::capture.output(input$result <- suppressMessages(eval(job, input)))
    })
    time[["user.self"]] + time[["sys.self"]]
  }
  times <- run()
  rise <- max(megabytes("^VmHWM") - before, size_of(input$result), 10)
  while (length(times) < 3 && sum(times) < 0.3) times <- c(times, run())
  used <- intersect(all.vars(if (is_assignment(job)) job[[3]] else job), names(input))
  c(time = min(times), memory = rise + sum(vapply(mget(used, input), size_of, 0)))
}

is_assignment <- function(job) identical(job[[1]], quote(`<-`))

# `inputs` are made from `n` in order, and each of the `jobs` is timed on them.
scale_up <- function(axis, sizes, inputs, jobs) {
  costs <- lapply(sizes, function(n) {
    input <- list2env(list(n = n), parent = environment(scale_up))
    suppressMessages(eval(inputs, input))
    vapply(jobs, cost_of, c(time = 0, memory = 0), input)
  })
  ratio <- costs[[3]] / pmax(costs[[2]], 0.001)
  cat(sprintf(
    "\n%-32s %8s %8s %8s %7s %8s %7s\n", paste("CPU seconds at so many", axis),
    format(sizes[1]), format(sizes[2]), format(sizes[3]), "ratio", "peak MB", "ratio"
  ))
  cat(sep = "", sprintf(
    "%-32s %8.3f %8.3f %8.3f %6.1fx %8.0f %6.1fx  %s\n", names(jobs), costs[[1]]["time", ],
    costs[[2]]["time", ], costs[[3]]["time", ], ratio["time", ], costs[[3]]["memory", ],
    ratio["memory", ], ifelse(colSums(ratio > 15) > 0, "MISSED", "")
  ))
}

draw <- function(...) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (result in list(...)) print(autoplot(result))
}
sum_cells <- function(x, ...) pseudobulk(x, "sample", "cell_type", ...)
saved <- function(write, ..., name = "") {
  path <- tempfile(fileext = name)
  write(..., path)
  path
}

rscript <- function(code, ...) {
  program <- file.path(R.home("bin"), "Rscript")
  time_of(stopifnot(system2(program, c("-e", shQuote(code), ...), stdout = FALSE) == 0), runs = 3)
}
bare <- rscript("0")
report("library(cellverdict)", rscript("library(cellverdict)"), "R's start", bare)
report("A command's help", rscript("cellverdict::main()", "pseudobulk --help"), "R's start", bare)

scale_up("cells", c(600, 6000, 60000), quote({
  simulate <- function() {
    simulate_cohort(30, n_genes = 700, n_cell_types = 3, n_cells = n / 30, depth = 400)
  }
  cohort <- simulate()
  counts <- cohort$counts
  cells <- data.frame(cohort$cell_data, row.names = colnames(counts))
  dense <- as.matrix(counts)
  sce <- if (has_peer("SingleCellExperiment")) as_sce(cohort) else cohort
  seurat <- cohort
  if (has_peer("SeuratObject")) {
    seurat <- suppressWarnings(SeuratObject::CreateSeuratObject(counts, meta.data = cells))
  }
  rds <- saved(saveRDS, cohort, compress = FALSE, name = ".rds")
  h5ad_csr <- saved(write_bench_h5ad, cohort, "csr", name = ".h5ad")
  h5ad_csc <- saved(write_bench_h5ad, cohort, "csc", name = ".h5ad")
  h5ad_dense <- saved(write_bench_h5ad, cohort, "dense", name = ".h5ad")
  tenx <- saved(write_bench_10x, counts)
}), alist(
  "simulate_cohort()" = simulate(),
  "pseudobulk(), sparse" = sum_cells(counts, cell_data = cells),
  "  dense" = sum_cells(dense, cell_data = cells),
  "  SingleCellExperiment" = sum_cells(sce),
  "  Seurat" = sum_cells(seurat),
  "  .rds" = sum_cells(rds),
  "  .h5ad, CSR" = sum_cells(h5ad_csr),
  "  .h5ad, CSC" = sum_cells(h5ad_csc),
  "  .h5ad, dense" = sum_cells(h5ad_dense),
  "  10x folder" = pseudobulk(tenx, "sample"),
  "rank_cell_types()" = ranks <- rank_cell_types(cohort, "condition", "sample", "cell_type"),
  "  by cell" = rank_cell_types(cohort, "condition", "sample", "cell_type", folds_by = "cell"),
  "  print and plot" = draw(print(ranks)),
  "score_cells(), one repeat" = scores <- score_cells(cohort, "condition", "sample", repeats = 1),
  "  print, tidy, augment" = list(print(scores), tidy(scores), augment(scores, cells)),
  "  plot" = draw(scores),
  "score_markers()" = markers <- score_markers(scores, cohort),
  "  print and plot" = draw(print(markers)),
  "test_neighborhoods()" = tested <- test_neighborhoods(cohort, "condition", "sample"),
  "  print, tidy, augment" = list(print(tested), tidy(tested), augment(tested, cells)),
  "  plot" = draw(tested)
))

profile_jobs <- alist(
  "simulate_cohort(), summed" = simulate(),
  "pseudobulk(), summed" = pb <- sum_cells(cohort, n_cells = "n_cells"),
  "  print, subset, c" = c(subset(print(pb), study == "study_1"), subset(pb, study != "study_1")),
  "  plot" = draw(pb),
  "test_genes()" = tests <- test_genes(pb, "condition", "age"),
  "  print and plot" = draw(print(tests)),
  "find_panel()" = panel <- find_panel(pb, "condition", "study"),
  "  predict" = predict(panel, pb),
  "  print, tidy, plot" = list(tidy(panel), draw(print(panel)))
)
summed <- function(donors, genes) {
  simulate_cohort(donors, n_genes = genes, n_cell_types = 2, n_studies = 3, aggregate = TRUE)
}
scale_up("samples", c(24, 72, 720), quote({
  simulate <- function() summed(n, 2500)
  cohort <- simulate()
}), profile_jobs)
scale_up("genes", c(200, 2500, 25000), quote({
  simulate <- function() summed(72, n)
  cohort <- simulate()
}), profile_jobs)

forest_jobs <- alist(
  "forest_fit()" = forest <- forest_fit(x, classes, trees = 100, max_depth = 8),
  "  predict" = predict(forest, x),
  "  print and tidy" = tidy(print(forest)),
  "forest_shap()" = forest_shap(forest, x)
)
design <- function(rows, columns) list2env(grouped_design(rows, columns, 5, 3), parent.frame())
scale_up("rows", c(100, 3000, 30000), quote(design(n, 15)), forest_jobs)
scale_up("columns", c(30, 2000, 20000), quote(design(150, n)), forest_jobs)

# Variances that fall off, as those of principal components do, and the hardest case: none do.
scale_up("points", c(1000, 10000, 100000), quote({
  flat <- matrix(rnorm(n * 20), n)
  falling <- flat * rep(1 / 1:20, each = n)
}), alist(
  "Neighbour graph, 20 dimensions" = cellverdict:::find_neighbors(falling, 30, 2),
  "  no structure" = cellverdict:::find_neighbors(flat, 30, 2)
))
