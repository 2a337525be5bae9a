"""Writing files safely, and the container of models, banks and states."""
