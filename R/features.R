#' Say how features are made
#'
#' A feature is one gene in one cell type. Each cell type is done apart, and all steps are learned
#' from the training samples alone, again in every fold.
#'
#' 1. A profile with fewer than `min_cells` cells, or with no counts, is *missing*. It takes no
#'    part in learning. A cell type with fewer than 5 training profiles is left out.
#' 2. Genes are kept that have at least `min_count` counts in at least `min_samples` profiles.
#'    That number is lowered to half of the profiles and, for a classifier, to the size of the
#'    smallest class, where those are fewer.
#' 3. Counts are divided by a size factor, and become `log2(x + 1)`.
#' 4. The `n_genes` most variable genes are chosen.
#' 5. Each is standardised by its training mean and standard deviation. A missing profile gets the
#'    training mean: zero counts would make cell type composition look like expression.
#'
#' # Size factors
#' * `"cpm"`: the profile's total over all genes, in millions.
#' * `"uq"`: its 75th percentile over the kept genes, zeros included, divided by the geometric
#'   mean of those of the training profiles. If any of them is zero, relative totals stand in.
#' * `"mr"`: DESeq2's median ratio to the training geometric means. If fewer than 30 genes (or
#'   half of the kept ones) are positive in every training profile, each gene's positive counts
#'   are used, as by DESeq2's `"poscounts"`.
#'
#' Fallbacks are recorded in the `cell_types` table of [learn_features()]. Where new data lacks
#' genes, a total or quartile is scaled up by what leaving them out does to the mean training
#' profile's.
#'
#' @param normalization One or more of `"uq"`, `"cpm"` and `"mr"`. Several are tuned over.
#' @param hvg How variance is measured: after DESeq2's blind variance-stabilising transform of the
#'   raw counts (`"deseq"`), or on the log values (`"naive"`).
#' @param n_genes The number of variable genes. With `composition`, 0 leaves expression out.
#' @param scope Whether `n_genes` are chosen in each `"cell_type"` or over `"all"` of them.
#' @param min_count,min_samples The gene filter.
#' @param min_cells The fewest cells in a usable profile. It has no effect where the numbers of
#'   cells are unknown.
#' @param composition Whether to add the centred log ratios of the cell type proportions (each
#'   number of cells plus 0.5), as a penalised group of their own.
#' @returns A list of the settings, of class `cellverdict_feature_spec`.
#' @examples
#' feature_spec(normalization = "cpm", n_genes = 500)
#' @export
feature_spec <- function(normalization = c("uq", "cpm", "mr"), hvg = "deseq", n_genes = 3000,
                         scope = "cell_type", min_count = 5, min_samples = 10, min_cells = 10,
                         composition = FALSE) {
  check_choice(normalization, c("uq", "cpm", "mr"), several = TRUE)
  check_choice(hvg, c("deseq", "naive"))
  check_choice(scope, c("cell_type", "all"))
  check_number(min_count, min = 0)
  check_count(min_samples, min = 0)
  check_count(min_cells, min = 0)
  check_flag(composition)
  check_count(n_genes, min = if (composition) 0 else 1)
  normalization <- unique(normalization)
  structure(mget(names(formals())), class = "cellverdict_feature_spec")
}

#' @export
print.cellverdict_feature_spec <- function(x, ...) {
  print_lines(
    "<feature spec> normalisation {x$normalization}",
    "{x$n_genes} variable gene{?s} ({x$hvg}) {if (x$scope == 'all') 'in all' else 'a cell type'}",
    "Genes need {x$min_count} count{?s} in {x$min_samples} profile{?s}; profiles need
     {x$min_cells} cell{?s}",
    if (x$composition) "With cell type composition"
  )
  invisible(x)
}

#' Learn features for a model of your own
#'
#' `learn_features()` learns and freezes the steps of [feature_spec()]. `predict()` applies them to
#' any samples, each on its own. To keep an assessment honest, learn on the training samples only.
#'
#' @param pb,new_data A [pseudobulk()]. Genes and cell types of `new_data` are matched by name.
#' @param features A [feature_spec()]. If it has several normalisations, the first is used.
#' @param object From `learn_features()`.
#' @inheritParams pseudobulk
#' @returns `learn_features()` returns a list of class `cellverdict_features`:
#' * `features`: `cell_type`, `gene`, and the `center` and `scale` of the log values, with a row for
#'   each column of the matrix. For a composition feature `gene` is NA.
#' * `cell_types`: for each `cell_type`, the numbers of training `profiles` and `missing` ones, of
#'   `genes_kept` by the filter and of `features`; the dispersion `trend`; any size factor
#'   `fallback`; and the `status`, which says why a type was left out.
#'
#' `predict()` returns a samples x features matrix, in which missing profiles and unmeasured genes
#' are 0, the training mean. Its attribute `size_factors` is a samples x cell types matrix.
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 12, n_genes = 200), "sample", "cell_type")
#' learned <- learn_features(pb, feature_spec("cpm", n_genes = 50))
#' learned
#' predict(learned, pb)[1:3, 1:4]
#' @export
learn_features <- function(pb, features = feature_spec(), ...,
                           threads = getOption("cellverdict.threads", 2)) {
  check_no_dots(...)
  check_class(pb, "pseudobulk", "pseudobulk")
  check_class(features, "cellverdict_feature_spec", "feature_spec")
  check_threads(threads)
  features$normalization <- features$normalization[1]
  profiles <- training_profiles(pb, features)
  frozen <- engine(
    rs_learn_features, profiles$counts, profiles$layout, engine_spec(features),
    threads = threads
  )
  if (length(frozen$types) == 0 && !features$composition) abort_no_features(features, current_env())
  rows <- seq_len(nrow(pb$samples))
  learned <- new_features(frozen, profiles, rows, features)
  if (features$composition) learned <- with_composition(learned, learn_composition(profiles, rows))
  report_left_out(learned)
  learned
}

# extendr reads a sequence of names only from a list.
engine_spec <- function(features) {
  features$normalization <- as.list(features$normalization)
  unclass(features)
}

#' The counts, and where each sample's profiles are
#' @returns Among others `layout`: samples x cell types, the 0-based column of each profile or -1
#'   if it is missing; and `n_cells` in the same shape.
#' @noRd
arrange_profiles <- function(pb, min_cells, cell_types = unique(pb$profiles$cell_type)) {
  at <- cbind(
    match(pb$profiles$sample, pb$samples$sample),
    match(pb$profiles$cell_type, cell_types)
  )
  known <- !is.na(at[, 2])
  n_cells <- matrix(0L, nrow(pb$samples), length(cell_types))
  n_cells[at[known, , drop = FALSE]] <- pb$profiles$n_cells[known]
  usable <- which(known & !(pb$profiles$n_cells < min_cells) %in% TRUE)
  layout <- matrix(-1L, nrow(pb$samples), length(cell_types))
  layout[at[usable, , drop = FALSE]] <- usable - 1L
  list(
    counts = pb$counts,
    genes = pb$genes,
    cell_types = cell_types,
    layout = layout,
    n_cells = n_cells
  )
}

training_profiles <- function(pb, features, call = caller_env()) {
  cell_types <- unique(pb$profiles$cell_type)
  profiles <- arrange_profiles(pb, features$min_cells, cell_types[order_labels(cell_types)])
  totals <- colSums(pb$counts)
  if (anyNA(totals)) {
    measured <- !is.na(rowSums(pb$counts))
    if (!any(measured)) abort_input("No gene is measured in all samples.", call = call)
    inform_user(c(i = "Left out {sum(!measured)} gene{?s} that not all samples measure."))
    profiles$counts <- pb$counts[measured, , drop = FALSE]
    profiles$genes <- pb$genes[measured, ]
    totals <- colSums(profiles$counts)
  }
  profiles$layout[(profiles$layout + 1L) %in% which(totals == 0)] <- -1L
  if (features$composition) check_composition(profiles, call)
  profiles
}

abort_no_features <- function(features, call) {
  abort_input(c(
    "No cell type gives any feature.",
    x = "A type needs 5 training samples with at least {features$min_cells} cell{?s} each, and
         genes with {features$min_count} or more counts.",
    i = "Add donors, merge rare cell types, or lower {.arg min_cells} or {.arg min_count} in
         {.fn feature_spec}."
  ), call = call)
}

# `frozen` is what Rust learned, and alone reads again.
feature_table <- function(frozen, profiles) {
  field <- function(name) unlist(lapply(frozen$types, `[[`, name))
  sizes <- vapply(frozen$types, function(type) length(type$genes), 0L)
  tibble::new_tibble(list(
    cell_type = rep(profiles$cell_types[field("cell_type") + 1L], sizes),
    gene = profiles$genes$gene[field("genes") + 1L],
    center = as.double(field("center")),
    scale = as.double(field("scale"))
  ))
}

# `rows` are the training samples.
new_features <- function(frozen, profiles, rows, spec) {
  spec$normalization <- frozen$normalization
  fields <- list(
    features = feature_table(frozen, profiles),
    cell_types = describe_cell_types(frozen, profiles, rows),
    spec = spec,
    genes = profiles$genes,
    frozen = frozen
  )
  new_result(fields, "cellverdict_features")
}

describe_cell_types <- function(frozen, profiles, rows) {
  present <- as.integer(colSums(profiles$layout[rows, , drop = FALSE] >= 0))
  at <- match(seq_along(present) - 1L, vapply(frozen$types, `[[`, 0L, "cell_type"))
  each <- function(read, type) vapply(frozen$types, read, type)[at]
  fallback <- function(type) {
    switch(frozen$normalization,
      uq = if (type$sizing$typical_quartile == 0) "totals",
      mr = if (type$sizing$median_ratio$positive_counts) "positive counts"
    ) %||% NA_character_
  }
  tibble::new_tibble(list(
    cell_type = profiles$cell_types,
    profiles = present,
    missing = length(rows) - present,
    genes_kept = each(function(type) length(type$sizing$kept), 0L),
    features = replace(each(function(type) length(type$genes), 0L), is.na(at), 0L),
    trend = each(function(type) type$trend %||% NA_character_, ""),
    fallback = each(fallback, ""),
    status = ifelse(!is.na(at), "used", ifelse(present < 5, "too few profiles", "no gene chosen"))
  ))
}

left_out_lines <- function(learned) {
  types <- learned$cell_types
  used <- types$status == "used"
  missing <- sum(types$missing[used])
  fallback <- types$cell_type[!is.na(types$fallback)]
  c(
    if (!all(used) && learned$spec$n_genes > 0) {
      sentence("Left out {sum(!used)} cell type{?s}:
        {few(paste0(types$cell_type, ' (', types$status, ')')[!used])}.")
    },
    if (missing > 0) {
      sentence("{missing} of {missing + sum(types$profiles[used])} profiles
        {cli::qty(missing)}{?is/are} missing (under {learned$spec$min_cells} cells, or no counts).")
    },
    if (length(fallback) > 0) {
      sentence("Size factors fell back on {unique(stats::na.omit(types$fallback))} in
        {.val {few(fallback)}}.")
    }
  )
}

report_left_out <- function(learned, heading = NULL) {
  lines <- left_out_lines(learned)
  if (length(lines) > 0) inform_user(c(heading, set_names(lines, "i")))
}

#' @export
print.cellverdict_features <- function(x, ...) {
  print_lines(
    "<learned features> {nrow(x$features)} feature{?s} in {sum(x$cell_types$features > 0)} cell
     type{?s}, normalisation {x$spec$normalization}",
    left_out_lines(x)
  )
  invisible(x)
}
