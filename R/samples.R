# The table of samples: what is constant within each, its sheet, and its donors.

#' @param sample A factor with the sample of each cell.
#' @returns `samples`, and `varying`: for each column that is left out, the samples it varies in.
#' @noRd
describe_samples <- function(cells, sample, sample_column, donor, sample_data, call) {
  first <- match(seq_len(nlevels(sample)), as.integer(sample))
  first_of_cell <- first[sample]
  constant <- list()
  varying <- list()
  for (name in unique(cells$columns)) {
    values <- cells$column(name)
    if (!is_plain_column(values)) next
    raw <- if (is.factor(values)) as.integer(values) else values
    differs <- raw != raw[first_of_cell]
    if (anyNA(raw)) differs <- differs | is.na(raw) != is.na(raw)[first_of_cell]
    mixed <- levels(sample)[tabulate(sample[which(differs)], nlevels(sample)) > 0]
    if (length(mixed) > 0) varying[[name]] <- mixed else constant[[name]] <- unname(values[first])
  }
  if (!is.null(sample_data)) {
    constant <- join_sample_data(constant, levels(sample), sample_data, sample_column, call)
    varying <- varying[setdiff(names(varying), names(constant))]
  }
  donor <- donor %||% guess_donor(constant, sample_column)
  key <- list(sample = levels(sample), donor = donor_labels(constant, varying, donor, sample, call))
  list(samples = with_key(key, constant), varying = varying, donor = donor)
}

# A user's column that has a key's name and other values is kept under a suffixed name.
with_key <- function(key, columns) {
  for (name in intersect(names(key), names(columns))) {
    if (identical(as_labels(columns[[name]]), key[[name]])) columns[[name]] <- NULL
  }
  columns <- c(key, columns)
  tibble::new_tibble(set_names(columns, make.unique(names(columns))))
}

join_sample_data <- function(constant, samples, sample_data, sample_column, call) {
  if (!is.data.frame(sample_data)) abort_argument(sample_data, "a data frame", "sample_data", call)
  key <- if (all(sample_column %in% names(sample_data))) sample_column else "sample"
  if (!all(key %in% names(sample_data))) {
    abort_input(c(
      "{.arg sample_data} must have the column{?s} {.val {sample_column}} to be joined on.",
      i = "Its columns are {.val {few(names(sample_data), 20)}}."
    ), call = call)
  }
  listed <- as.character(key_factor(sample_data[key], call))
  repeated <- intersect(listed[duplicated(listed)], samples)
  if (length(repeated) > 0) {
    abort_input(c(
      "{.arg sample_data} must have one row for each sample.",
      x = "{length(repeated)} {?is/are} duplicated: {.val {few(repeated)}}."
    ), call = call)
  }
  rows <- match(samples, listed)
  report_unmatched(samples[is.na(rows)], setdiff(listed, c(samples, NA)), all(is.na(rows)), call)
  for (name in setdiff(names(sample_data), key)) {
    values <- sample_data[[name]][rows]
    constant[[name]] <- merge_column(constant[[name]], values, name, samples, call)
  }
  constant
}

report_unmatched <- function(unlisted, unused, none, call) {
  if (none) {
    abort_input(c(
      "No sample of the data is in {.arg sample_data}.",
      x = "The data has {.val {few(unlisted, 5)}}; the sheet has {.val {few(unused, 5)}}."
    ), call = call)
  }
  if (length(unlisted) > 0) {
    warn_user("{length(unlisted)} sample{?s} {?is/are} not in {.arg sample_data}:
               {.val {few(unlisted)}}.")
  }
  if (length(unused) > 0) {
    inform_user(c(i = "{length(unused)} sample{?s} in {.arg sample_data} {?has/have} no cells:
                       {.val {few(unused)}}."))
  }
}

merge_column <- function(held, joined, name, samples, call) {
  if (is.null(held)) {
    return(joined)
  }
  clashes <- samples[which(as_labels(held) != as_labels(joined))]
  if (length(clashes) > 0) {
    abort_input(c(
      "Column {.val {name}} differs between the cells and {.arg sample_data}.",
      x = "It does so in {length(clashes)} sample{?s}: {.val {few(clashes)}}.",
      i = "Correct one of them, or give the column another name in {.arg sample_data}."
    ), call = call)
  }
  if (!anyNA(joined)) {
    return(joined)
  }
  if (anyNA(held)) ifelse(is.na(held), as_labels(joined), as_labels(held)) else held
}

guess_donor <- function(constant, sample_column) {
  plain <- gsub("[^a-z]", "", tolower(names(constant)))
  named <- grepl("^(donor|patient|subject|individual)(id|ids|name|code|no|nr|number|uuid)?$", plain)
  for (name in names(constant)[named]) {
    values <- constant[[name]]
    if (anyDuplicated(values, incomparables = NA) > 0) {
      inform_user(c(i = "Using column {.val {name}} as {.arg donor}: it groups several samples."))
      return(name)
    }
  }
  NULL
}

donor_labels <- function(constant, varying, donor, sample, call) {
  if (is.null(donor)) {
    return(levels(sample))
  }
  labels <- as_labels(sample_column(constant, varying, donor, call = call))
  unknown <- levels(sample)[is.na(labels)]
  if (length(unknown) > 0) {
    abort_input(c(
      "Every sample needs a donor.",
      x = "Column {.val {donor}} is NA for {length(unknown)} sample{?s}: {.val {few(unknown)}}.",
      i = "Fill it in; a sample from a donor of its own can repeat its sample id there."
    ), call = call)
  }
  labels
}

#' One column of the samples, or an error that says why it is not there
#' @noRd
sample_column <- function(samples, varying, name, arg = caller_arg(name), call = caller_env()) {
  check_columns(name, c(names(samples), names(varying)), arg = arg, call = call)
  mixed <- varying[[name]]
  if (length(mixed) > 0) {
    abort_input(c(
      "{.arg {arg}} must be constant within a sample.",
      x = "{length(mixed)} sample{?s} {?has/have} several values: {.val {few(mixed)}}.",
      i = "If donors gave several samples, pass the sample column as {.arg sample} and the donor
           column as {.arg donor}."
    ), call = call)
  }
  samples[[name]]
}

#' The classes of the samples, NA where the outcome is unknown
#' @param x A pseudobulk, or the result of `describe_samples()`.
#' @noRd
sample_classes <- function(x, outcome, positive = NULL, call = caller_env()) {
  values <- sample_column(x$samples, x$varying, outcome, call = call)
  classes <- as_classes(values, outcome, positive, call)
  unknown <- x$samples$sample[is.na(classes)]
  if (length(unknown) > 0) {
    inform_user(c(i = "Left out {length(unknown)} sample{?s} with no outcome:
                       {.val {few(unknown)}}."))
  }
  classes
}
