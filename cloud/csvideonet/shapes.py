"""Channel counts and scales that the network and the code around it share."""

LEVELS_PER_UNIT = 64  # the network reads (pixel - 128) / 64
CUES = 10
BLEND_CUE = 0  # the weight that the rival estimate starts from
STEP_CUE = 7  # the root of the step, or 0 where the step is too fine to matter
CUE_CELL = 8  # pixels a side, for cues, flow and momentum
MOMENTUM = 6
MEMORY = 32  # the LSTM's hidden state, then its cell
MEMORY_CELL = 4
POSITION_CUES = slice(8, 10)  # x and y within the block, from -1 to 1

# The refiner works on single blocks of complete streams.
HALO = 4  # pixels of its neighbours that it sees around a block
BLOCK_CUES = 5
