# Who gave each sample, and the signs that two samples are, or are not, of one person.

#' @param sample A factor with the sample of each cell.
#' @param constant,varying From `split_columns()`.
#' @returns The donor `labels` of the samples, and the `column` that says who they are, if any.
#' @noRd
find_donors <- function(cells, sample, constant, varying, donor, call) {
  samples <- levels(sample)
  # So that `donor = "sample"` can always say that all are of different people.
  if (is.null(constant[["sample"]]) && is.null(varying[["sample"]])) constant$sample <- samples
  guessed <- is.null(donor)
  names <- c(names(constant), names(varying))
  if (guessed) names <- names[order(donor_name_rank(names), na.last = NA)]
  if (!guessed) check_columns(donor, names, several = TRUE, call = call)
  columns <- lapply(set_names(donor %||% names), function(name) {
    constant[[name]] %||% sample_donors(cells$column(name), sample)
  })
  if (guessed) {
    columns <- columns[as.logical(Map(holds_donors, columns, names))]
    grouping <- Filter(function(x) anyDuplicated(plain_ids(x), incomparables = NA) > 0, columns)
    if (length(grouping) == 0) {
      # These ids group nothing here, but they will if this is joined with a donor's other samples.
      is_complete <- function(x) !anyNA(x) && !any(is_placeholder(x), length(attr(x, "pooled")) > 0)
      complete <- Filter(is_complete, columns)
      return(list(labels = if (length(complete) > 0) as_labels(complete[[1]]) else samples))
    }
    columns <- grouping[1]
    donor <- names(columns)
    inform_user(c(i = "Using column {.val {donor}} as {.arg donor}: it groups several samples."))
  }
  for (name in donor) check_donor_column(columns[[name]], name, samples, call)
  labels <- one_spelling(as.character(key_factor(unname(columns), call)), samples)
  warn_shared_donors(labels, constant, call)
  list(labels = labels, column = donor)
}

#' The donor of each sample, from a column that varies within samples
#'
#' Cells of unknown origin say nothing. Samples that pool several donors take one label with every
#' sample that has cells of any of them.
#' @noRd
sample_donors <- function(values, sample) {
  if (!could_be_ids(values)) {
    return(rep(NA_character_, nlevels(sample)))
  }
  pairs <- vctrs::vec_unique(data.frame(sample = as.integer(sample), donor = as_labels(values)))
  pairs <- pairs[!is.na(pairs$sample) & !is.na(pairs$donor) & !is_placeholder(pairs$donor), ]
  pairs <- pairs[order_labels(pairs$donor), ]
  donors_first <- pairs$sample[match(pairs$donor, pairs$donor)]
  first <- linked_groups(nlevels(sample), pairs$sample, donors_first)
  labels <- pairs$donor[match(first, first[pairs$sample])]
  structure(labels, pooled = levels(sample)[unique(pairs$sample[duplicated(pairs$sample)])])
}

check_donor_column <- function(values, name, samples, call) {
  if (identical(as_labels(values), samples)) {
    return(invisible())
  }
  unknown <- samples[is.na(values) | is_hashing_tag(values)]
  if (length(unknown) > 0) {
    abort_input(c(
      "Every sample needs a donor.",
      x = "Column {.val {name}} is {.or {.val {unique(as_labels(values[samples %in% unknown]))}}}
           for {length(unknown)} sample{?s}: {.val {few(unknown)}}.",
      i = "Fill it in; a sample from a donor of its own can repeat its sample id there."
    ), call = call)
  }
  pooled <- attr(values, "pooled")
  if (length(pooled) > 0) {
    inform_user(c(
      i = "{length(pooled)} sample{?s} hold{?s/} cells of several donors: {.val {few(pooled)}}.
           Samples that share any donor count as one.",
      i = "To keep donors apart, add {.val {name}} to {.arg sample}."
    ))
  }
  placeholders <- unique(as_labels(values)[is_placeholder(values)])
  if (length(placeholders) > 0) {
    warn_user(c(
      "The donor id{?s} {.val {placeholders}} {?is a placeholder/are placeholders}.",
      i = "Such samples can be predicted. Before any other analysis give them real ids, or drop
           them with {.fn subset}."
    ))
  }
}

# A sample of unknown origin may hold the cells of any other.
check_known_donors <- function(donors, samples, columns, call) {
  ids <- if (length(columns) > 1) sub(".*_", "", donors) else donors
  unknown <- is_placeholder(ids) & donors != samples
  if (any(unknown)) {
    abort_input(c(
      "Every sample needs a donor, or one person could be both trained and tested on.",
      x = "The donor is {.or {.val {unique(donors[unknown])}}} for {sum(unknown)}
           sample{?s}: {.val {few(samples[unknown])}}.",
      i = "Give them real ids, or leave them out: drop them with {.fn subset}, or set their outcome
           to NA."
    ), call = call)
  }
}

# Donors that differ only in case or spaces are one person. Samples' own ids are left as they are.
one_spelling <- function(donors, samples) {
  alike <- alike_labels(unique(donors[donors != samples]))
  if (length(alike) == 0) {
    return(donors)
  }
  inform_user(c(i = "These donors differ only in case or spaces, and each counts as one person:
                     {.val {few(alike)}}."))
  alike <- alike[order_labels(alike)]
  alike[match(plain_labels(donors), plain_labels(alike))] %|% donors
}

#' @param columns The columns of the samples, which are searched for studies.
#' @returns Whether there was a warning.
#' @noRd
warn_shared_donors <- function(donors, columns, call) {
  is_study <- grepl("^(study|dataset|cohort)(id|name)?$", name_letters(names(columns)))
  for (name in names(columns)[is_study]) {
    study <- as_labels(columns[[name]])
    known <- !is.na(study) & !duplicated(data.frame(donors, study))
    shared <- unique(donors[known][duplicated(donors[known])])
    if (length(shared) > 0) {
      check_one_sex(donors, shared, columns, name, call)
      warn_user(c(
        "{length(shared)} donor id{?s} {?is/are} in several studies (column {.val {name}}):
         {.val {few(shared)}}.",
        i = "Each counts as one person. If studies reuse ids, pass both columns as {.arg donor}."
      ))
      return(TRUE)
    }
  }
  FALSE
}

# An id that is of a man in one study and of a woman in another is of two people.
check_one_sex <- function(donors, shared, columns, study, call) {
  for (name in names(columns)[name_letters(names(columns)) %in% c("sex", "gender")]) {
    sex <- substr(plain_ids(columns[[name]]), 1, 1)
    both <- intersect(shared, intersect(donors[sex %in% "f"], donors[sex %in% "m"]))
    if (length(both) > 0) {
      abort_input(c(
        "Studies use the same donor ids for different people.",
        x = "Column {.val {name}} is both male and female for {.val {few(both)}}.",
        i = "Pass both {.val {study}} and the column of donors as {.arg donor}."
      ), call = call)
    }
  }
}

#' @param pieces The donors of each pseudobulk that `c()` joins into `samples`.
#' @noRd
report_joined_donors <- function(pieces, samples, call = caller_env()) {
  donors <- unlist(lapply(pieces, unique))
  shared <- unique(donors[duplicated(donors)])
  if (length(shared) > 0 && !warn_shared_donors(samples$donor, samples, call)) {
    inform_user(c(i = "{length(shared)} donor id{?s} {?is/are} in several pseudobulks, each taken
                       as one person: {.val {few(shared)}}."))
  }
}

# Atlases publish the same cells in several data sets, under other ids.
warn_duplicate_profiles <- function(pb) {
  twin <- first_identical(pb$counts)
  samples <- pb$profiles$sample
  copies <- which(samples != samples[twin])
  if (length(copies) > 0) {
    warn_user(c(
      "{length(copies)} profile{?s} duplicate{?s/} the counts of another sample:
       {.val {few(unique(paste(samples[twin[copies]], '=', samples[copies])))}}.",
      i = "Analyses count copies as one donor. If they are a mistake, keep one with {.fn subset}."
    ))
  }
}

#' For each column, the first that equals it in the genes that all have
#'
#' Columns with so few counts that they could agree by chance equal only themselves.
#' @noRd
first_identical <- function(counts) {
  twin <- seq_len(ncol(counts))
  suspects <- twin
  # A few genes clear most columns, so that the rest of the matrix is not read.
  for (rows in list(evenly(nrow(counts), 200), seq_len(nrow(counts)))) {
    values <- counts[rows, suspects, drop = FALSE]
    known <- if (anyNA(values)) !is.na(rowSums(values)) else TRUE
    prints <- colSums(values * (known * sqrt(rows + 0.5)), na.rm = TRUE)
    rows <- rows[known]
    alike <- prints %in% prints[duplicated(prints)]
    suspects <- suspects[alike]
    prints <- prints[alike]
  }
  first <- suspects[match(prints, prints)]
  same <- vapply(seq_along(suspects), function(i) {
    values <- counts[rows, suspects[i]]
    sum(values != 0) >= 10 && all(values == counts[rows, first[i]])
  }, TRUE)
  replace(twin, suspects[same], first[same])
}
