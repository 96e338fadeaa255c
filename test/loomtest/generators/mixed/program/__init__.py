"""A kernel in the generator's own form, which can be printed, evaluated and made smaller."""
