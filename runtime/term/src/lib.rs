//! Terms, heaps and the collector.
