"""Writes gantry.dnn, gantry.blas and the names that their C++ side needs, from the library's public headers."""
