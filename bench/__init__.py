"""`make bench`: the product and its peers on the same work. See docs/performance.md."""
