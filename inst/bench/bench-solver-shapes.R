# The solver over the range of shapes, beside every installed peer that can fit the shape.
# Paths have 20 values of lambda. A peer's run is stopped after `patience` seconds, and its row
# then gives a lower bound. Our objective must be no worse than that of msgl and sparsegl.

patience <- 10
shapes <- utils::read.table(header = TRUE, text = "
      n       p  size classes alpha correlation  last
     20     200     1       2  0.5          0.3  0.01
     20    3000  3000       2  0.5          0.3  0.01
     20  500000   100       2  0.95         0.3  0.05
     50  200000     1       3  1            0.3  0.05
    100    1000    10       2  0            0.3  0.01
    100    1000    10       2  0.5          0.99 0.01
    100    1000     1       2  1            0.99 0.001
    100    1000    50       5  0.1          0.3  0.0001
    246   33000  3000       2  0.5          0.3  0.05
    246   33000  3000       2  0            0.3  0.05
    400    1000    10      20  0.9          0.3  0.03
    400    1000     1      20  1            0.3  0.03
   2000    2000   100       2  0.5          0.7  0.01
  20000      20     1       2  1            0.3  0.001
  20000     300    10       2  0.5          0.3  0.01
  20000     100     1      10  1            0.3  0.01
")

# In a fork, so that it can be stopped.
run_peer <- function(code) {
  job <- parallel::mcparallel(list(seconds = time_of(value <- code(), budget = 1), value = value))
  result <- parallel::mccollect(job, wait = FALSE, timeout = patience)[[1]]
  if (is.null(result)) {
    tools::pskill(job$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(job))
  }
  if (is.list(result)) result else list(seconds = if (is.null(result)) patience else NA)
}

# With two classes msgl's penalty is sparsegl's, in which a group weighs the root of its size.
sparsegl_objective <- function(fit, x, design, alpha) {
  beta <- as.matrix(fit$beta)
  link <- sweep(x %*% beta, 2, fit$b0, "+") * (2 * as.integer(design$classes) - 3)
  norms <- sqrt(rowsum(beta^2, design$groups) * tabulate(design$groups))
  colMeans(log1p(exp(-link))) +
    fit$lambda * ((1 - alpha) * colSums(norms) + alpha * colSums(abs(beta)))
}

peers <- Filter(has_peer, c("glmnet", "sparsegl", "msgl"))
for (shape in split(shapes, seq_len(nrow(shapes)))) {
  design <- with(shape, grouped_design(n, p, size, classes, correlation, min(1, 8 / sqrt(n))))
  # The second column repeats the first.
  x <- scale(design$x[, replace(seq_len(shape$p), 2, 1)])
  fit <- function(lambda, solver = msgl_fit, ...) {
    solver(
      x,
      design$classes,
      grouping = design$groups,
      alpha = shape$alpha,
      lambda = lambda,
      d = 20,
      standardize = FALSE,
      ...
    )
  }
  ours <- fit(shape$last)
  lambda <- ours$lambda
  our_time <- time_of(fit(lambda))
  workload <- with(
    shape,
    sprintf("%d x %d / %d, K %d, alpha %g, r %g", n, p, size, classes, alpha, correlation)
  )
  runs <- list(
    glmnet = if (shape$alpha == 1) {
      function() {
        glmnet::glmnet(
          x,
          design$classes,
          if (shape$classes == 2) "binomial" else "multinomial",
          lambda = lambda,
          standardize = FALSE
        )
      }
    },
    sparsegl = if (shape$classes == 2) {
      function() {
        sparsegl::sparsegl(
          x,
          design$classes,
          design$groups,
          "binomial",
          lambda = lambda,
          asparse = shape$alpha,
          standardize = FALSE
        )
      }
    },
    fit(lambda, msgl::fit, algorithm.config = msgl::msgl.algorithm.config(verbose = FALSE))
  )
  for (peer in intersect(peers, names(Filter(Negate(is.null), runs)))) {
    theirs <- run_peer(runs[[peer]])
    objective <- theirs$value$objective
    if (inherits(theirs$value, "sparsegl")) {
      objective <- sparsegl_objective(theirs$value, x, design, shape$alpha)
    }
    stopifnot(ours$converged, ours$objective[seq_along(objective)] <= objective + 1e-7)
    if (is.na(theirs$seconds)) {
      cat("(", peer, " failed on ", workload, ")\n", sep = "")
    } else {
      report(
        workload,
        our_time,
        paste0(peer, if (is.null(theirs$value)) " (stopped)"),
        theirs$seconds,
        1
      )
    }
  }
}
