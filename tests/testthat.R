library(testthat)
library(cellverdict)

test_check("cellverdict")
