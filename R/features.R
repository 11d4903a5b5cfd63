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
                           threads = default_threads()) {
  check_no_dots(...)
  check_class(pb, "pseudobulk", "pseudobulk")
  check_threads(threads)
  call <- current_env()
  features <- spec_for_data(features, pb, call)
  profiles <- training_profiles(pb, features, call)
  recipe <- list(normalization = features$normalization[1], composition = features$composition)
  blueprint <- engine(
    rs_learn_blueprint, engine_samples(profiles), engine_spec(features, profiles), recipe,
    threads = threads
  )
  learned <- new_features(blueprint, profiles, seq_len(nrow(pb$samples)), features)
  if (nrow(learned$features) == 0) abort_no_features(features, call)
  report_left_out(learned)
  learned
}

abort_no_features <- function(features, call) {
  abort_input(c(
    "No cell type gives any feature.",
    x = "A type needs 5 training samples (or all) with at least {features$min_cells} cell{?s} each,
         and genes with {features$min_count} or more counts.",
    i = if (!is.null(c(features$keep, features$drop))) {
      "Only the genes that {.arg keep} and {.arg drop} allow count."
    },
    i = "Add donors, merge rare cell types, or lower {.arg min_cells} or {.arg min_count} in
         {.fn feature_spec}."
  ), call = call)
}

#' @param blueprint What Rust learned, and replays; see core/src/blueprint/mod.rs.
#' @param rows The training samples.
#' @noRd
new_features <- function(blueprint, profiles, rows, spec) {
  spec$normalization <- blueprint$expression$normalization
  spec$composition <- !is.null(blueprint$composition)
  fields <- list(
    features = feature_table(blueprint, profiles),
    cell_types = describe_cell_types(blueprint$expression, profiles, rows),
    spec = spec,
    genes = profiles$genes,
    values = profiles$values,
    blueprint = blueprint
  )
  new_result(fields, "cellverdict_features")
}

feature_table <- function(blueprint, profiles, rows = NULL) {
  types <- blueprint$expression$types
  composition <- blueprint$composition
  field <- function(name) unlist(lapply(types, `[[`, name))
  sizes <- vapply(types, function(type) length(type$genes), 0L)
  cell_type <- c(rep(field("cell_type"), sizes), composition$cell_types)
  gene <- c(field("genes"), rep(NA_integer_, length(composition$cell_types)))
  rows <- rows %||% seq_along(gene)
  tibble::new_tibble(list(
    cell_type = profiles$cell_types[cell_type[rows] + 1L],
    gene = profiles$genes$gene[gene[rows] + 1L],
    center = as.double(c(field("center"), composition$scaling$center)[rows]),
    scale = as.double(c(field("scale"), composition$scaling$scale)[rows])
  ))
}

# Names for the columns of a matrix of features, and of any covariates after them.
column_names <- function(columns) {
  term <- columns[["term"]] %||% (columns$gene %|% "proportion")
  make.unique(ifelse(is.na(columns$cell_type), term, paste0(columns$cell_type, ":", term)))
}

describe_cell_types <- function(frozen, profiles, rows) {
  least <- min(5, length(rows))
  present <- as.integer(colSums(profiles$layout[rows, , drop = FALSE] >= 0))
  at <- match(seq_along(present) - 1L, vapply(frozen$types, `[[`, 0L, "cell_type"))
  used <- !is.na(at)
  each <- function(read, type) vapply(frozen$types, read, type)[at]
  fallback <- function(type) {
    switch(frozen$normalization,
      uq = if (type$sizing$typical_quartile == 0) "totals",
      mr = if (type$sizing$by_totals) {
        "totals"
      } else if (type$sizing$median_ratio$positive_counts) {
        "positive counts"
      }
    ) %||% NA_character_
  }
  tibble::new_tibble(list(
    cell_type = profiles$cell_types,
    profiles = present,
    missing = length(rows) - present,
    genes_kept = each(function(type) length(type$sizing$kept), 0L),
    features = replace(each(function(type) length(type$genes), 0L), !used, 0L),
    trend = each(function(type) type$trend %||% NA_character_, ""),
    fallback = each(fallback, ""),
    status = replace(ifelse(present < least, "too few profiles", "no gene chosen"), used, "used")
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
