# The one splitter. A donor's samples always share a fold.

#' Deal donors to folds, stratified by class
#'
#' @param donor,class A label and a factor for each sample.
#' @param k The number of folds wanted.
#' @param cut Whether to lower `k` until each fold can hold every class.
#' @returns The fold of each sample, from 1.
#' @noRd
make_folds <- function(donor, class, k, announce = TRUE, cut = TRUE) {
  holds <- donor_classes(donor, class)
  possible <- min(colSums(holds))
  if (cut && possible < k) {
    if (announce) {
      inform_user(c(i = "Using {possible} folds, not {k}: the rarest class has {possible} donors."))
    }
    k <- possible
  }
  # Rare classes are dealt first, while every fold still has room for them.
  rarity <- 1 / colSums(holds)
  turn <- order(-drop(holds %*% rarity), sample.int(nrow(holds)))
  load <- matrix(0, k, ncol(holds))
  fold <- integer(nrow(holds))
  for (i in turn) {
    crowding <- drop(load %*% (holds[i, ] * rarity)) + 1e-9 * rowSums(load)
    fold[i] <- which.min(crowding)
    load[fold[i], ] <- load[fold[i], ] + holds[i, ]
  }
  fold[match(as_labels(donor), rownames(holds))]
}

# Donors x classes: whether the donor has a sample of the class. Sorted, so row order is no matter.
donor_classes <- function(donor, class) {
  donor <- as_label_factor(as_labels(donor))
  holds <- matrix(FALSE, nlevels(donor), nlevels(class))
  dimnames(holds) <- list(levels(donor), levels(class))
  holds[cbind(as.integer(donor), as.integer(class))] <- TRUE
  holds
}

check_enough_donors <- function(donor, class, least, call = caller_env()) {
  donors <- colSums(donor_classes(donor, class))
  short <- donors[donors < least]
  if (length(short) > 0) {
    abort_input(c(
      "Each class needs at least {least} donors, so that some can be held out.",
      x = "Too few donors:
           {few(paste0(encodeString(names(short), quote = '\"'), ' has ', short))}.",
      i = "Merge or leave out rare classes, and check that {.arg donor} names the right column."
    ), call = call)
  }
}

#' Draw a share of the donors of each kind, a kind being the set of classes that a donor has
#' @returns Whether each sample was drawn. Every class has a donor that was.
#' @noRd
draw_donors <- function(donor, class, share) {
  holds <- donor_classes(donor, class)
  drawn <- logical(nrow(holds))
  for (members in split(seq_along(drawn), donor_kinds(holds))) {
    size <- round(share * length(members))
    drawn[members[sample.int(length(members), size)]] <- TRUE
  }
  for (class in seq_len(ncol(holds))) {
    members <- which(holds[, class])
    if (!any(drawn[members])) drawn[members[sample.int(length(members), 1)]] <- TRUE
  }
  as_labels(donor) %in% rownames(holds)[drawn]
}

donor_kinds <- function(holds) {
  kinds <- apply(holds, 1, paste, collapse = "")
  match(kinds, kinds)
}
