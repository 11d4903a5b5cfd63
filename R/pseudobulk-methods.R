#' Subset, combine, convert and plot pseudobulks
#'
#' * `subset()` keeps the samples that meet a condition, and optionally some cell types.
#' * `c()` joins pseudobulks of different samples. Genes are matched by id or name; a gene that
#'   one of them lacks is unmeasured (NA) in its profiles.
#' * `as_sce()` makes a SingleCellExperiment with a column for each profile, or for each cell of a
#'   [simulate_cohort()].
#' * `autoplot()` draws the number of cells in each sample and cell type.
#'
#' @param x,object A [pseudobulk()].
#' @param subset A condition on the columns of `x$samples`. NA counts as false.
#' @param cell_types The cell types to keep; all by default.
#' @param ... For `c()`, pseudobulks. Otherwise it must be empty.
#' @returns A pseudobulk from `subset()` and `c()`, a SingleCellExperiment from `as_sce()`, and a
#'   ggplot from `autoplot()`.
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 8, n_genes = 200), "sample", "cell_type")
#' cases <- subset(pb, condition == "disease")
#' c(cases, subset(pb, condition == "control"))
#' autoplot(pb)
#' @name pseudobulk-methods
NULL

#' @rdname pseudobulk-methods
#' @export
subset.pseudobulk <- function(x, subset = TRUE, ..., cell_types = NULL) {
  check_no_dots(...)
  check_format(x)
  condition <- enquo(subset)
  for (name in intersect(all.vars(condition), names(x$varying))) {
    if (identical(name, x$settings$cell_type)) {
      abort_input("The condition picks samples: name the cell types in {.arg cell_types}.")
    }
    sample_column(x$samples, x$varying, name, arg = name)
  }
  keep <- eval_tidy(condition, x$samples)
  if (!is.logical(keep) || !length(keep) %in% c(1, nrow(x$samples))) {
    abort_argument(keep, "`TRUE` or `FALSE` for each sample", "subset", current_env())
  }
  columns <- x$profiles$sample %in% x$samples$sample[keep %in% TRUE]
  if (!is.null(cell_types)) {
    check_choice(cell_types, unique(x$profiles$cell_type), several = TRUE)
    columns <- columns & x$profiles$cell_type %in% cell_types
  }
  if (!any(columns)) abort_input("No sample meets the condition.")
  x$counts <- x$counts[, columns, drop = FALSE]
  x$profiles <- x$profiles[columns, ]
  x$samples <- x$samples[x$samples$sample %in% x$profiles$sample, ]
  x
}

#' @rdname pseudobulk-methods
#' @export
c.pseudobulk <- function(...) {
  pieces <- unname(Filter(Negate(is.null), list(...)))
  for (piece in pieces) check_class(piece, "pseudobulk", "pseudobulk", arg = "...")
  gather <- function(field) lapply(pieces, `[[`, field)
  samples <- bind_tables(gather("samples"))
  repeated <- unique(samples$sample[duplicated(samples$sample)])
  if (length(repeated) > 0) {
    abort_input(c(
      "Pseudobulks can be joined only if their samples differ.",
      x = "{length(repeated)} sample{?s} {?is/are} in several: {.val {few(repeated)}}.",
      i = "If studies reuse ids, pass both columns: {.code sample = c(\"study\", \"sample\")}."
    ))
  }
  united <- unite_genes(gather("genes"))
  profiles <- bind_tables(gather("profiles"))
  check_output_size(nrow(united$genes), profiles, current_env())
  counts <- matrix(NA_real_, nrow(united$genes), nrow(profiles))
  rownames(counts) <- united$genes$gene
  for (i in seq_along(pieces)) {
    counts[united$rows[[i]], profiles$sample %in% pieces[[i]]$samples$sample] <- pieces[[i]]$counts
  }
  varying <- do.call(c, gather("varying"))
  varying <- lapply(split(varying, names2(varying)), unlist, use.names = FALSE)
  settings <- pieces[[1]]$settings
  settings$fractional <- any(vapply(gather("settings"), `[[`, TRUE, "fractional"))
  left_out <- bind_tables(gather("left_out"))
  left_out$cells <- stats::ave(left_out$cells, left_out$reason, FUN = sum)
  left_out <- left_out[!duplicated(left_out$reason), ]
  pb <- new_pseudobulk(counts, profiles, samples, united$genes, varying, left_out, settings)
  report_unmeasured(united)
  report_joined_donors(lapply(gather("samples"), `[[`, "donor"), samples)
  warn_duplicate_profiles(pb)
  pb
}

#' @rdname pseudobulk-methods
#' @export
as_sce <- function(x, ...) {
  check_installed("SingleCellExperiment")
  UseMethod("as_sce")
}

#' @export
as_sce.pseudobulk <- function(x, ...) {
  check_no_dots(...)
  check_format(x)
  details <- x$samples[match(x$profiles$sample, x$samples$sample), ]
  details <- details[setdiff(names(details), names(x$profiles))]
  SingleCellExperiment::SingleCellExperiment(
    list(counts = x$counts),
    colData = S4Vectors::DataFrame(x$profiles, details, check.names = FALSE),
    rowData = S4Vectors::DataFrame(x$genes)
  )
}

#' @export
print.pseudobulk <- function(x, ...) {
  check_format(x)
  n_cells <- x$profiles$n_cells
  print_lines(
    "<pseudobulk> {nrow(x$genes)} gene{?s} x {nrow(x$profiles)} profile{?s}",
    "{nrow(x$samples)} sample{?s} of {length(unique(x$samples$donor))} donor{?s}",
    "{length(unique(x$profiles$cell_type))} cell type{?s}: {few(unique(x$profiles$cell_type))}",
    if (!anyNA(n_cells)) {
      "{big_number(sum(n_cells))} cells, a median of {stats::median(n_cells)} a profile"
    },
    if (nrow(x$left_out) > 0) "Cells left out: {describe_left_out(x$left_out)}",
    "Sample columns: {few(names(x$samples), 12)}"
  )
  invisible(x)
}

#' @rdname pseudobulk-methods
#' @exportS3Method ggplot2::autoplot pseudobulk
autoplot.pseudobulk <- function(object, ...) {
  check_no_dots(...)
  data <- object$profiles
  known <- !anyNA(data$n_cells)
  data$size <- pmax(if (known) data$n_cells else colSums(object$counts, na.rm = TRUE), 1)
  data$sample <- factor(data$sample, object$samples$sample)
  data$cell_type <- factor(data$cell_type, rev(unique(data$cell_type)))
  ggplot2::ggplot(data, ggplot2::aes(.data$sample, .data$cell_type, fill = .data$size)) +
    ggplot2::geom_tile() +
    ggplot2::scale_fill_viridis_c(if (known) "Cells" else "Counts", trans = "log10") +
    ggplot2::labs(x = "Sample", y = NULL, caption = "Blank: no cells") +
    theme_cellverdict() +
    ggplot2::theme(panel.grid = ggplot2::element_blank()) +
    theme_sample_axis(nrow(object$samples))
}
