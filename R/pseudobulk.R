#' Sum counts by sample and cell type
#'
#' Adds up the raw counts of the cells of each sample and cell type. Each such sum is a *profile*.
#' Labels and gene names come back exactly as they were given.
#'
#' Counts are recognised by their values. Negative, log-transformed and normalised values are
#' refused, whatever their assay is called. Cells with NA as their sample or cell type are left
#' out and counted, and so are those that demultiplexing called `"Doublet"`, `"Negative"` or the
#' like. A gene that only some files have is unmeasured (NA), not zero, in the profiles
#' of the others.
#'
#' Input with one column for each sample and cell type is taken as already aggregated. With
#' `values = "log"` it may hold values on a log scale, such as microarray intensities or the result
#' of a variance-stabilising transformation. They are used as they are, and NA means unmeasured.
#' Counts given as log values are refused, and so are several columns for one profile.
#'
#' A result of more than `getOption("cellverdict.max_gb", 8)` gigabytes is refused before any of
#' it is allocated.
#'
#' `vignette("large-data")` describes how files and sheets are read.
#'
#' You may add or change columns of `samples`. For all else use [subset()][pseudobulk-methods]: a
#' pseudobulk whose parts disagree is refused.
#'
#' @section Donors:
#' Analyses hold out a donor's samples together, and count donors as their replicates. Unless you
#' name `donor`, it is a column called like donor, patient, subject, participant, individual,
#' animal, mouse or case id. Samples that pool donors count as one if they share any.
#'
#' Where no such column groups the samples, an analysis looks for repeats in the data, and says
#' what it merges:
#' * A column, or a part of the sample ids, that makes six or more groups of samples which are more
#'   alike than others of their class. Large groups, and batches, must lie within classes.
#' * Near copies, and cohorts that plainly fall into small clusters of samples.
#'
#' This needs 12 samples, and visits weeks apart are seldom alike enough to be found from expression
#' alone. So name `donor` whenever you can; `donor = "sample"` says that all are different people.
#' Samples with identical counts are one donor in any case.
#'
#' Samples whose donor is a placeholder such as `"unknown"` can only be predicted. A donor id that
#' several studies share is one person, with a warning.
#'
#' @param x A SingleCellExperiment or SummarizedExperiment; a Seurat object of version 3 to 5,
#'   split layers included; a genes x cells matrix that is dense, sparse or on disk (DelayedArray,
#'   BPCells); or a [simulate_cohort()].
#'
#'   Or tables of counts: a data frame, or CSV, TSV or xlsx files, such as those of featureCounts,
#'   HTSeq, STAR, salmon, kallisto and RSEM.
#'
#'   Or the paths of `.h5ad` files, 10x folders or `.h5` files, or `.rds` or `.rda` files that
#'   hold one of the above. A 10x output is one sample, called after its path or `names(x)`; a
#'   multi or aggr run has several. For any file that name is also in the column `"file"`.
#' @param sample The column that identifies a sample, or several that do so together. Their
#'   labels are then joined with `_`.
#' @param cell_type The column of cell types. `NULL` is bulk data, with the one type `"bulk"`.
#' @param ... Must be empty.
#' @param donor The column of donors, or several that identify one together; see below.
#' @param cell_data Cell annotations: a data frame or the path of a CSV, TSV or xlsx file. For a
#'   matrix it has a row for each column, matched by name if it lists their names; without it, the
#'   columns are samples. For other input it is joined on its column `barcode` (or its row names)
#'   and, where it has it, the `sample` column; cells that it lacks are left out.
#' @param sample_data A row for each sample, joined on the `sample` column: a data frame or the
#'   path of a CSV, TSV or xlsx file.
#' @param assay Where the counts are. By default the assay `"counts"`, and for Seurat `"RNA"`. For
#'   `.h5ad`: `"X"`, `"raw"` or a layer, by default the one with counts of the most genes. For
#'   10x: the type of feature, by default `"Gene Expression"`.
#' @param n_cells For aggregated input, the column with each profile's number of cells, which is
#'   otherwise unknown.
#' @param values What `x` holds: raw `"counts"`, or bulk or aggregated values on a `"log"` scale.
#' @param fractional Whether to accept estimated counts that are not whole, as from SoupX or
#'   alevin. They are summed as they are; only the count model rounds the sums.
#' @param sum_duplicates Whether to add up genes that share a name and have no ids to tell them
#'   apart. Otherwise they are refused.
#' @param threads The number of threads; see [default_threads()]. Results do not depend on it.
#' @param BPPARAM A BiocParallel back end whose workers each sum some of several files, or `NULL`.
#'   Workers on this machine share `threads`. Results do not depend on it.
#' @returns A list of class `pseudobulk`:
#' * `counts`: a double matrix of genes x profiles: the sums, or the log values.
#' * `profiles`: `sample`, `cell_type` and `n_cells`, with a row for each column of `counts`. After
#'   `subset(genes =)` it also has each one's `library_size`, the total over all genes.
#' * `samples`: `sample`, `donor`, and each column that is constant within every sample.
#' * `genes`: the key `gene`, and `id` and `symbol` where the data has them.
#' * `left_out`: the number of `cells` that were left out for each `reason`.
#' @seealso [pseudobulk-methods] to subset, combine, convert and plot the result.
#' @examples
#' cohort <- simulate_cohort(n_donors = 8, n_genes = 200)
#' pb <- pseudobulk(cohort$counts, "sample", "cell_type", cell_data = cohort$cell_data)
#' pb
#' pb$samples
#' @export
pseudobulk <- function(x, sample, cell_type = NULL, ..., donor = NULL, cell_data = NULL,
                       sample_data = NULL, assay = NULL, n_cells = NULL,
                       values = c("counts", "log"), fractional = FALSE, sum_duplicates = FALSE,
                       threads = default_threads(),
                       BPPARAM = NULL) { # nolint: object_name_linter.
  check_no_dots(...)
  check_required(x)
  check_required(sample)
  if (missing(values)) values <- "counts"
  check_choice(values, c("counts", "log"))
  check_flag(fractional)
  check_flag(sum_duplicates)
  check_threads(threads)
  check_workers(BPPARAM)
  call <- current_env()
  logged <- values == "log"
  if (logged) assay <- assay %||% default_log_assay(x)
  cells <- open_cells(x, cell_data, assay, sample, call, labels = cell_type)
  # Counts come first: that a file has none matters more than what its columns are called.
  parts <- cells$parts()
  check_columns(sample, cells$columns, several = TRUE)
  check_cell_type(cell_type, cells$columns, sample)
  check_columns(n_cells, cells$columns, allow_null = TRUE)

  if (!sum_duplicates && !logged) for (part in parts) check_unique_genes(part$genes)
  united <- unite_genes(lapply(parts, `[[`, "genes"))
  groups <- group_cells(cells, parts, sample, cell_type, n_cells, call)
  check_output_size(nrow(united$genes), groups$profiles, call)
  check_alike_labels(groups$profiles$cell_type, "cell types", call)
  described <- describe_samples(cells, groups$sample, sample, donor, sample_data, call)
  if (logged) {
    counts <- place_log_values(parts, united, groups, threads, call)
  } else {
    counts <- sum_parts(parts, united, groups, fractional, threads, BPPARAM, call)
    if (fractional) check_not_logged(counts, call)
  }
  pb <- new_pseudobulk(
    counts = counts,
    profiles = groups$profiles,
    samples = described$samples,
    genes = united$genes,
    varying = described$varying,
    left_out = groups$left_out,
    settings = list(
      sample = sample, cell_type = cell_type, donor = described$donor, assay = assay,
      n_cells = n_cells, values = values, fractional = fractional && !logged,
      sum_duplicates = sum_duplicates
    )
  )
  check_any_counts(pb$counts, call)
  warn_duplicate_profiles(pb)
  pb
}

new_pseudobulk <- function(counts, profiles, samples, genes, varying, left_out, settings) {
  fields <- list(
    counts = counts, profiles = profiles, samples = samples, genes = genes, varying = varying,
    left_out = left_out, settings = settings, witness = new_witness(counts, profiles)
  )
  new_result(fields, "pseudobulk")
}

# Those that new data is summed with. It needs no donors, and its counts may lie elsewhere.
replayed_settings <- function(settings) {
  replayed <- c("sample", "cell_type", "n_cells", "values", "fractional", "sum_duplicates")
  settings[intersect(replayed, names(settings))]
}

# The sample and the profile of each cell, NA for those that are left out.
group_cells <- function(cells, parts, sample, cell_type, n_cells, call) {
  key <- lapply(sample, cell_labels, cells = cells, call = call)
  sample <- key_factor(key, call)
  type <- if (is.null(cell_type)) rep("bulk", cells$n) else cell_labels(cells, cell_type, call)
  type <- as_label_factor(type)
  held <- logical(cells$n)
  for (part in parts) held[part$cells] <- TRUE
  screened <- screen_cells(cells$n, call, list(
    "no row in cell_data" = cells$unlisted,
    "no sample" = is.na(sample),
    "a tag such as Doublet or Negative for a sample" = undemultiplexed(key),
    "no cell type" = is.na(type),
    "no counts layer" = !held
  ))
  left_out <- screened$left_out
  if (nrow(left_out) > 0) {
    sample[screened$out] <- NA
    sample <- as_label_factor(sample)
  }

  pair <- (as.integer(type) - 1) * nlevels(sample) + as.integer(sample)
  pairs <- sort(unique(pair))
  profile <- match(pair, pairs)
  first <- match(pairs, pair)
  profiles <- tibble::tibble(
    sample = as.character(!!sample[first]),
    cell_type = as.character(type[first]),
    n_cells = count_cells(cells, profile, n_cells, call)
  )
  list(sample = sample, profile = profile, profiles = profiles, left_out = left_out)
}

# Counts each cell that is left out under the first of the `faults` that it has.
screen_cells <- function(n, call, faults) {
  out <- logical(n)
  cells <- integer()
  for (reason in names(Filter(any, faults))) {
    cells[reason] <- sum(faults[[reason]] & !out)
    out <- out | faults[[reason]]
  }
  left_out <- tibble::tibble(reason = names2(cells), cells = unname(cells))[cells > 0, ]
  if (sum(cells) == n) {
    reasons <- if (n > 0) "{describe_left_out(left_out)}."
    abort_input(c("There are no cells to sum.", x = reasons), call = call)
  }
  if (sum(cells) > 0) {
    inform_user(c(i = "Left out {sum(cells)} cell{?s}: {describe_left_out(left_out)}."))
  }
  list(out = out, left_out = left_out)
}

describe_left_out <- function(left_out) {
  paste(left_out$cells, "with", left_out$reason)
}

count_cells <- function(cells, profile, column, call) {
  if (is.null(column)) {
    counted <- tabulate(profile)
    return(if (all(counted == 1)) rep(NA_integer_, length(counted)) else counted)
  }
  used <- !is.na(profile)
  n_cells <- cells$column(column)[used]
  check_numbers(n_cells, min = 0, whole = TRUE, call = call)
  as.integer(rowsum(n_cells, profile[used]))
}

check_output_size <- function(n_genes, profiles, call) {
  limit <- getOption("cellverdict.max_gb", 8)
  if (!identical(limit, Inf)) check_number(limit, 0, arg = "cellverdict.max_gb", call = call)
  size <- 8 * as.double(n_genes) * nrow(profiles) / 1e9
  if (size > limit) {
    abort_input(c(
      "The sums would take {signif(size, 3)} GB, over the limit of {limit} GB.",
      x = "There are {length(unique(profiles$sample))} sample{?s} and
           {length(unique(profiles$cell_type))} cell type{?s}.",
      i = "Check that neither {.arg sample} nor {.arg cell_type} names a column of barcodes.",
      i = "Raise the limit with {.code options(cellverdict.max_gb = {ceiling(size)})}, or
           {.code --max-gb} on the command line."
    ), call = call)
  }
}

check_cell_type <- function(cell_type, columns, sample, call = caller_env()) {
  if (is_string(cell_type) && all(columns %in% sample) && !cell_type %in% columns) {
    abort_input(c(
      "{.arg cell_type} must name a column of the data, which has no {.val {cell_type}}.",
      i = "Give the cells' annotations in {.arg cell_data}."
    ), call = call)
  }
  check_columns(cell_type, columns, allow_null = TRUE, call = call)
}
