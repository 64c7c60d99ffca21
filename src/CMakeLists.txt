add_library(astra_c SHARED
  backend/kernel_name.c
  base/curve.c base/error.c base/host.c base/lock.c base/number.c base/progress.c base/size.c
  base/threads.c base/units.c base/version.c
  campaign/batch.c campaign/batch_items.c campaign/batch_merge.c campaign/batch_names.c
  campaign/batch_page.c campaign/batch_range.c campaign/batch_record.c campaign/batch_run.c
  campaign/batch_table.c campaign/folder.c campaign/journal.c campaign/markup.c campaign/riders.c
  campaign/scores.c campaign/sweep.c campaign/sweep_grid.c campaign/sweep_merge.c campaign/sweep_order.c
  campaign/sweep_page.c campaign/sweep_site.c campaign/sweep_solve.c campaign/sweep_store.c
  campaign/sweep_texts.c campaign/thumbnail.c
  core/array.c core/context.c core/operator.c core/process.c core/reduce.c core/ring.c
  core/row_filter.c core/supersampling.c core/texture.c core/tile_sizes.c core/tiled.c
  cpu/coupled.c cpu/device.c cpu/filter.c cpu/general.c cpu/process.c cpu/projector.c cpu/reduce.c
  cpu/stack.c cpu/steps.c cpu/tasks.c cpu/texture.c cpu/transform.c cpu/upright.c
  geometry/angles.c geometry/coverage.c geometry/geometry.c geometry/grid.c geometry/orbit.c
  geometry/parallel_maps.c geometry/plan.c geometry/redundancy.c geometry/setup.c geometry/sheet.c
  geometry/vectors.c
  io/codec.c io/draft.c io/files.c io/frames.c io/h5.c io/h5_check.c io/h5_direct.c io/h5_lzf.c
  io/h5_store.c io/h5_values.c io/h5_virtual.c io/layout_als.c io/layout_cil.c io/layout_exchange.c
  io/layout_flat.c io/layout_h5.c io/layout_nikon.c io/layout_nxtomo.c io/layout_tiff.c io/names.c
  io/placement.c io/preview.c io/samples.c io/scan_file.c io/sink.c io/sink_packed.c io/sink_plain.c
  io/sink_tiff.c io/source.c io/stream.c io/table.c io/text.c io/tiff.c io/tiff_store.c
  io/tiff_volume.c io/unpack.c io/volume_file.c io/volume_reader.c io/work_folder.c io/writer.c
  io/sweep_file.c io/writer_stacks.c io/xtekct.c
  pipeline/acquisition.c pipeline/advice.c pipeline/box.c pipeline/cards.c pipeline/checkpoint.c
  pipeline/config.c pipeline/engine.c pipeline/engine_iterate.c pipeline/feed.c pipeline/feed_tilt.c
  pipeline/identity.c pipeline/inspect.c pipeline/iterate_file.c pipeline/job.c pipeline/job_algorithm.c
  pipeline/job_choose.c pipeline/job_lanes.c pipeline/job_plan.c pipeline/job_resume.c
  pipeline/job_settle.c pipeline/job_team.c pipeline/option.c pipeline/option_format.c pipeline/output.c
  pipeline/output_values.c pipeline/phantom.c pipeline/preprocess.c pipeline/problem.c
  pipeline/project.c pipeline/reconstruct.c pipeline/record.c pipeline/rig.c pipeline/rig_geometry.c
  pipeline/scan.c pipeline/scan_angles.c pipeline/scan_corrections.c pipeline/scan_fields.c
  pipeline/scan_mask.c pipeline/scan_memory.c pipeline/scan_picks.c pipeline/settings.c
  pipeline/row_cache.c pipeline/side_files.c
  pipeline/simulate.c pipeline/slab_costs.c pipeline/slab_plan.c pipeline/survey.c
  pipeline/survey_center.c pipeline/survey_edges.c pipeline/survey_frames.c
  prep/center.c prep/correct.c prep/fan.c prep/mirror.c prep/paganin.c prep/reframe.c prep/rings.c
  prep/stripes.c prep/workshop.c
  recon/accuracy.c recon/cgls.c recon/choose.c recon/fbp.c recon/holdout.c recon/lbfgs.c
  recon/least_squares.c recon/mlem.c recon/prior.c recon/ramp.c recon/sirt.c recon/solver.c
  recon/solver_options.c recon/subsets.c recon/sums.c recon/tolerance.c recon/tv.c
  recon/view_filter.c)
add_library(astra_c::astra_c ALIAS astra_c)
target_include_directories(astra_c PUBLIC ../include PRIVATE .)
target_compile_definitions(astra_c PRIVATE ASTRA_VERSION="${PROJECT_VERSION}")
# Nothing reads errno after arithmetic, or traps on it, and allowing for either stops vectorising.
set(plain_math -fno-math-errno -fno-trapping-math)
target_compile_options(astra_c PRIVATE ${plain_math})
target_link_libraries(astra_c PRIVATE
  OpenMP::OpenMP_C Threads::Threads HDF5::HDF5 PNG::PNG PkgConfig::DEFLATE PkgConfig::KISSFFT
  PkgConfig::LZ4 PkgConfig::LZF PkgConfig::TIFF PkgConfig::JANSSON ${CSV_LIBRARY} m)
target_include_directories(astra_c SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_options(astra_c PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(astra_c PROPERTIES LINKER_LANGUAGE C)

# Makes a file into a string of the library's.
function(embed_text name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  file(CONFIGURE OUTPUT ${name}.c CONTENT "const unsigned char ${name}[] = {${bytes}0};\n")
  target_sources(astra_c PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()

embed_text(PAGE_STYLE campaign/page.css)
embed_text(SWEEP_SCRIPT campaign/sweep.js)

# The same sources give the CPU's kernels for each instruction set; cpu/projector.c picks at run time.
function(add_cpu_kernels name)
  add_library(kernels_${name} OBJECT cpu/gather.c cpu/lines.c)
  target_include_directories(kernels_${name} PRIVATE ../include .)
  target_compile_definitions(kernels_${name} PRIVATE GATHER=gather_${name} LINES=lines_${name})
  target_compile_options(kernels_${name} PRIVATE ${plain_math} -fopenmp-simd -ffp-contract=fast ${ARGN})
  target_sources(astra_c PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

add_cpu_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_kernels(avx2 -mavx2 -mfma)
  add_cpu_kernels(avx512 -mavx512f -mfma)
endif()
