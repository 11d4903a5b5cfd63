# A comparison of classes, checked and reported once for all cell types.

tested_classes <- function(pb, outcome, reference, positive, call) {
  read <- read_outcome(pb, outcome, reference, positive, "none", call)
  compared_classes(read$outcome, read$truth, pb$samples$donor, call)
}

checked_comparison <- function(pb, classes, covariates, call) {
  known <- !is.na(classes)
  donor <- independent_units(pb, classes, call)
  donors <- colSums(donor_classes(donor[known], classes[known]))
  if (donors[1] < least_class_donors || all(donors[-1] < least_class_donors)) {
    abort_input(c(
      "The reference class and another need at least {least_class_donors} donors each.",
      x = "Too few donors: {few(paste(names(donors), 'has', donors))}.",
      i = "Samples of one donor are not replicates. Check that {.arg donor} names the right column."
    ), call = call)
  }
  table <- covariate_table(pb, covariates, known, call)
  adjusted_for <- function(names) {
    describe_comparison(donor, classes, covariate_matrix(table[names]))
  }
  comparison <- adjusted_for(names(table))
  is_confounded <- function(names) identical(donor_design(adjusted_for(names))$fault, "confounded")
  if (is_confounded(names(table))) {
    abort_confounded(Find(is_confounded, names(table)) %||% names(table), call)
  }
  if (is.null(comparison$trend)) check_covariates_overlap(table, classes, call)
  report_donor_design(comparison)
  comparison
}

abort_confounded <- function(covariates, call) {
  abort_input(c(
    "The outcome is confounded with {.val {if (length(covariates) > 0) covariates else 'donor'}}.",
    x = "Some class can be told from that alone, so the two effects cannot be separated.",
    i = "Leave it out of {.arg covariates}, or add samples that break the link."
  ), call = call)
}

report_donor_design <- function(comparison) {
  design <- donor_design(comparison)
  paired <- max(comparison$stratum)
  merged <- sum(tabulate(design$unit %||% integer())[design$unit] > 1)
  idle <- if (is.null(design$fault)) {
    setdiff(colnames(comparison$covariates), colnames(design$columns))
  }
  lines <- c(
    i = if (paired > 0) "{paired} donor{?s} gave several classes: the design is paired by donor.",
    i = if (merged > 0) "Added up {merged} samples that share their donor and class.",
    i = if (length(idle) > 0) "Already implied by donors or other covariates: {.val {few(idle)}}."
  )
  if (length(lines) > 0) inform_user(lines)
}

#' What the tests of genes and of gene sets read
#' @param min_cells As in `arrange_profiles()`.
#' @noRd
compared_profiles <- function(pb, classes, min_cells, threads) {
  profiles <- arrange_profiles(pb, min_cells)
  profiles$layout[is.na(classes), ] <- -1L
  if (is_gene_subset(pb)) profiles$totals <- library_sizes(pb)
  profiles$maxima <- engine(rs_column_maxima, pb$counts, threads = threads)
  profiles
}

# One cell type's `new_units()` and its number of `profiles`. Its design may be only a `fault`.
cell_type_units <- function(type, profiles, comparison) {
  columns <- profiles$layout[, type] + 1L
  present <- which(columns > 0)
  measured <- measured_counts(profiles, columns[present])
  filled <- if (profiles$values != "counts") {
    rep(length(measured$genes) > 0, length(present))
  } else if (is.null(profiles$totals)) {
    measured$filled
  } else {
    profiles$totals[columns[present]] > 0
  }
  design <- donor_design(comparison, present[filled])
  if (!is.null(design$fault)) {
    return(list(design = design, profiles = sum(filled)))
  }
  design <- absorb_levels(design)
  columns <- columns[design$samples]
  totals <- if (!is.null(profiles$totals)) as.double(rowsum(profiles$totals[columns], design$unit))
  c(new_units(design, measured$genes, columns, totals), profiles = sum(filled))
}

#' Says which cell types could not be tested, and fails if none could
#' @param fits A table of each `cell_type` and its `status`.
#' @noRd
report_untested <- function(fits, min_cells, call) {
  skipped <- paste0(fits$cell_type, " (", fits$status, ")")[fits$status != "tested"]
  if (length(skipped) == nrow(fits)) {
    abort_input(c(
      "No cell type can be tested: {few(skipped)}.",
      i = "A type needs {least_class_donors} donors with {min_cells} cell{?s} in each class,
           more donors than the design has terms, and genes with enough counts.",
      i = "Merge rare cell types, lower {.arg min_cells} or {.arg min_count}, or use fewer
           {.arg covariates}."
    ), call = call)
  }
  if (length(skipped) > 0) {
    inform_user(c(i = "Could not test {length(skipped)} cell type{?s}: {few(skipped)}."))
  }
}
