// The types of the figures that the Rust side writes into the page, where they are explained.

/**
 * @typedef {object} Data
 * @property {Report} report
 * @property {Plan} plan
 * @property {boolean} more_advice
 * @property {boolean} more_savings
 * @property {string[]} fault_addresses
 * @property {Timeline} timeline
 * @property {FrameColumns} frames
 * @property {Windows} windows
 * @property {(number | null)[]} category_parents
 * @property {Held} end_categories
 * @property {{sites: Held, categories: Held} | null} peak
 * @property {Sites} sites
 * @property {(PoolMap | null)[]} maps
 */

/** @typedef {{blocks: ArrayLike<number>, bytes: ArrayLike<number>}} Held */
/** @typedef {{variances: number[], unseen: number[]}} Spread */
/** @typedef {{start: number, end: number}} Frames Frame numbers, up to before `end`. */

/**
 * @typedef {object} Report
 * @property {string[]} warnings
 * @property {string[]} command
 * @property {string} level
 * @property {number} duration_us
 * @property {number} allocations
 * @property {number} frees
 * @property {number} allocated_bytes
 * @property {number} live_blocks
 * @property {number} live_bytes
 * @property {number} peak_bytes
 * @property {Resident | null} resident
 * @property {number} frames
 * @property {"marks" | "slices"} frame_kind
 * @property {{ranges: Frames[], mean_allocations: number, median_allocations: number} | null} per_frame
 * @property {{description: string, notes: string[], frame: number | null, live_bytes: number, live_bytes_error: number, live_blocks: number | null, charged_outside_bytes: number} | null} at_peak
 * @property {ProcessMemory | null} process
 * @property {(Origin & {resident_bytes: number, live_bytes: number, live_mappings: number, peak_bytes: number})[]} mappings
 * @property {{heaps: DeviceUsage[], callers: (DeviceUsage & Origin)[]} | null} device_memory
 * @property {string[]} unseen
 * @property {Timing | null} timing
 * @property {Thread[]} threads
 * @property {Growth[]} growth
 * @property {number} growth_bytes
 * @property {Growth[]} possible_growth
 * @property {number} possible_growth_bytes
 * @property {number | null} least_visible_growth_bytes
 * @property {Category[]} categories
 * @property {number} site_count
 * @property {Mark[]} marks
 * @property {Pool[]} pools
 * @property {number} fault_count
 * @property {Fault[]} faults
 */

/** @typedef {{name: string, frame: number, time_us: number}} Mark */
/** @typedef {{frame: number, duration_us: number, usual_us: number, cause: string, evidence: string, origin: Origin | null}} Hitch */

/** @typedef {{heap: string, live_bytes: number, live_allocations: number, peak_bytes: number, in_process: boolean}} DeviceUsage */

/**
 * @typedef {object} ProcessMemory
 * @property {number} time_us
 * @property {number} resident_bytes
 * @property {boolean} estimated
 * @property {number} mapping_bytes
 * @property {number} stack_bytes
 * @property {number} code_bytes
 * @property {number} data_bytes
 * @property {number} file_bytes
 * @property {number} unexplained_bytes
 * @property {{path: string, code_bytes: number, data_bytes: number}[]} modules
 * @property {{path: string, resident_bytes: number}[]} files
 */

/**
 * @typedef {object} Timing
 * @property {number} median_us
 * @property {number} worst_us
 * @property {number} worst_frame
 * @property {number} measured_frames
 * @property {number} mean_heap_us
 * @property {number} mean_page_faults
 * @property {number} mean_page_fault_us
 * @property {number} hitch_count
 * @property {number} memory_hitch_count
 * @property {number} possible_memory_hitch_count
 * @property {number} tracker_hitch_count
 * @property {Hitch[]} hitches
 */

/**
 * @typedef {object} Thread
 * @property {string} name
 * @property {number} count
 * @property {number} allocations
 * @property {number} allocated_bytes
 * @property {(Origin & {allocations: number, allocations_error: number, allocated_bytes: number, allocated_bytes_error: number})[]} callers
 */

/**
 * @typedef {object} Resident
 * @property {number} time_us
 * @property {boolean} estimated
 * @property {number} resident_bytes
 * @property {number} live_bytes
 * @property {number} kept_bytes
 * @property {number} tracker_bytes
 * @property {number} outside_bytes
 */

/**
 * @typedef {object} StackFrame
 * @property {string | null} function
 * @property {string | null} file
 * @property {string | null} short_file
 * @property {number | null} line
 * @property {boolean} inlined
 * @property {string | null} module
 * @property {number} offset
 */

/** @typedef {{caller: string, category: string, via: string | null, site_count: number, stack: StackFrame[]}} Origin */
/** @typedef {{kind: string, saves_bytes: number, action: string, evidence: string, saves_per_frame: number, saves_per_frame_error: number, origins: Origin[]}} Advice */
/** @typedef {Origin & {blocks: number, bytes: number, bytes_error: number, across: string, floors: number[]}} Growth */
/** @typedef {{warnings: string[], advice: Advice[], region_layout: string | null}} Plan */

/**
 * @typedef {object} Fault
 * @property {string} kind
 * @property {number} address
 * @property {number} size
 * @property {number} frame
 * @property {StackFrame[]} stack
 * @property {StackFrame[]} allocated_at
 * @property {StackFrame[]} freed_at
 * @property {string} detail
 */

/**
 * @typedef {object} Category
 * @property {number} id
 * @property {number} depth
 * @property {number} peak_bytes_error
 * @property {number} charged_bytes
 * @property {string} name
 * @property {number} allocations
 * @property {number} allocated_bytes
 * @property {number} live_blocks
 * @property {number} live_bytes
 * @property {number} peak_bytes
 * @property {number | null} budget
 * @property {boolean} over_budget
 */

/**
 * @typedef {object} Pool
 * @property {string} name
 * @property {boolean} closed
 * @property {number} capacity
 * @property {number} used
 * @property {number} peak
 * @property {number} largest_free
 * @property {number} failures
 * @property {number} overflows
 * @property {number} frame_overflows
 * @property {number} enough
 */

/** @typedef {{runs: [number, number, string][], is_at_cap: boolean}} PoolMap */

/**
 * @typedef {object} Timeline
 * @property {number} end_us
 * @property {string[]} bands
 * @property {number} others
 * @property {number[]} band_of
 * @property {number[]} resident_us
 * @property {number[]} resident_bytes
 */

/**
 * @typedef {object} FrameColumns
 * @property {number} count
 * @property {number} start_up
 * @property {number[]} merged
 * @property {number[]} duration_us
 * @property {number[]} allocations
 * @property {number[]} bytes
 * @property {number[]} highest_change
 * @property {number[]} is_measured
 * @property {number[]} heap_us
 * @property {number[]} page_faults
 * @property {number[]} page_fault_us
 */

/**
 * @typedef {object} Windows
 * @property {number[]} first_frame
 * @property {number[]} frame_count
 * @property {number[]} start_us
 * @property {number[]} end_us
 * @property {WindowRows} sites
 * @property {WindowRows} categories
 * @property {{names: string[], ends: number[], id: number[], allocations: number[], bytes: number[]}} threads
 * @property {{weight: number[], variances: number[]} | null} sampled
 */

/**
 * @typedef {object} WindowRows
 * @property {number[]} ends
 * @property {number[]} id
 * @property {number[]} allocations
 * @property {number[]} bytes
 * @property {number[]} outliving
 * @property {number[]} live_blocks_change
 * @property {number[]} live_bytes_change
 * @property {{blocks: number[], bytes: number[]}} at_start
 */

/**
 * @typedef {object} Sites
 * @property {number[]} caller
 * @property {number[]} category
 * @property {number[]} caller_node
 * @property {number[]} innermost_node
 * @property {number[]} site_count
 * @property {number[]} allocations
 * @property {number[]} allocated_bytes
 * @property {number[]} live_blocks
 * @property {number[]} live_bytes
 * @property {number[]} peak_bytes
 * @property {number[]} peak_errors
 * @property {{allocations: Spread, allocated_bytes: Spread, live_bytes: Spread, byte_weights: number[]} | null} errors
 * @property {[reached: number, at_most: number, error: number][]} caller_peaks
 * @property {number[]} min_size
 * @property {number[]} max_size
 * @property {number} listed
 * @property {number} unnamed
 * @property {string[]} category_names
 * @property {Tree} tree
 */

/**
 * @typedef {object} Tree
 * @property {string[]} texts
 * @property {[name: number, place: number, inlined: number, library: number, shortPlace: number][]} calls
 * @property {number[]} node_parents
 * @property {number[]} node_calls
 */

/** @returns {Data} */
export function readData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}
