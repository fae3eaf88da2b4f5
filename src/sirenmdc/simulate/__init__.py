"""From a population to what analysts get: measurements, posterior samples and injections."""
