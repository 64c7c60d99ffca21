add_library(astra_c_host OBJECT
  analysis/cells.c analysis/components.c analysis/distance.c analysis/filters.c analysis/labels.c
  analysis/measure.c analysis/noise.c analysis/objects.c analysis/outline.c analysis/threshold.c
  analysis/voronoi.c analysis/watershed.c analysis/workspace.c
  backend/kernel_name.c backend/sobel.c
  base/choice.c base/cures.c base/curve.c base/error.c base/heartbeat.c base/host.c base/lock.c
  base/number.c base/progress.c base/size.c base/threads.c base/units.c base/version.c
  campaign/batch.c campaign/batch_items.c campaign/batch_merge.c campaign/batch_names.c
  campaign/batch_page.c campaign/batch_range.c campaign/batch_record.c campaign/batch_run.c
  campaign/batch_table.c campaign/folder.c campaign/journal.c campaign/markup.c campaign/riders.c
  campaign/scores.c campaign/sweep.c campaign/sweep_best.c campaign/sweep_grid.c
  campaign/sweep_merge.c campaign/sweep_order.c campaign/sweep_page.c campaign/sweep_site.c
  campaign/sweep_solve.c campaign/sweep_store.c campaign/sweep_texts.c campaign/thumbnail.c
  campaign/user_files.c
  core/array.c core/call.c core/context.c core/custom.c core/operator.c core/pacing.c core/process.c
  core/reduce.c core/ring.c core/row_filter.c core/supersampling.c core/texture.c core/tile_sizes.c
  core/tiled.c
  cpu/analysis.c cpu/coupled.c cpu/device.c cpu/filter.c cpu/general.c cpu/process.c cpu/projector.c
  cpu/reduce.c cpu/stack.c cpu/steps.c cpu/tasks.c cpu/texture.c cpu/transform.c cpu/upright.c
  geometry/angles.c geometry/coverage.c geometry/geometry.c geometry/grid.c geometry/orbit.c
  geometry/parallel_maps.c geometry/plan.c geometry/redundancy.c geometry/setup.c geometry/sheet.c
  geometry/vectors.c
  io/codec.c io/draft.c io/files.c io/formats.c io/frame_names.c io/frames.c io/h5.c io/h5_check.c
  io/h5_direct.c io/h5_lzf.c io/h5_store.c io/h5_values.c io/h5_virtual.c io/layout.c
  io/layout_als.c io/layout_cil.c io/layout_exchange.c io/layout_flat.c io/layout_h5.c
  io/layout_memory.c io/layout_nikon.c io/layout_nxtomo.c io/layout_tiff.c io/names.c
  io/object_table.c io/placement.c io/plain_store.c io/preview.c io/samples.c io/scan_file.c
  io/sink.c io/sink_packed.c io/sink_plain.c io/sink_tiff.c io/source.c io/source_values.c
  io/stream.c io/sweep_file.c io/table.c io/table_heading.c io/text.c io/tiff.c io/tiff_facts.c
  io/tiff_page.c io/tiff_stack.c io/tiff_store.c io/tiff_volume.c io/unpack.c io/volume_file.c
  io/volume_opener.c io/volume_parts.c io/volume_reader.c io/work_folder.c io/writer.c
  io/writer_stacks.c io/xtekct.c
  live/borders.c live/builder.c live/live.c live/refusals.c
  pipeline/acquisition.c pipeline/advice.c pipeline/box.c pipeline/cards.c pipeline/checkpoint.c
  pipeline/config.c pipeline/engine.c pipeline/engine_iterate.c pipeline/extension.c pipeline/feed.c
  pipeline/feed_tilt.c pipeline/identity.c pipeline/inspect.c pipeline/iterate_file.c pipeline/job.c
  pipeline/job_algorithm.c pipeline/job_choose.c pipeline/job_lanes.c pipeline/job_plan.c
  pipeline/job_resume.c pipeline/job_settle.c pipeline/job_team.c pipeline/option.c
  pipeline/option_format.c pipeline/option_parse.c pipeline/output.c pipeline/output_values.c
  pipeline/phantom.c pipeline/phantom_balls.c pipeline/phantom_grains.c pipeline/preprocess.c
  pipeline/problem.c pipeline/project.c pipeline/reconstruct.c pipeline/record.c pipeline/rig.c
  pipeline/rig_geometry.c pipeline/row_cache.c pipeline/scan.c pipeline/scan_angles.c
  pipeline/scan_corrections.c pipeline/scan_fields.c pipeline/scan_gaps.c pipeline/scan_mask.c
  pipeline/scan_memory.c pipeline/scan_picks.c pipeline/scan_shifts.c pipeline/settings.c
  pipeline/side_files.c pipeline/simulate.c pipeline/slab_bytes.c pipeline/slab_plan.c
  pipeline/slab_seconds.c pipeline/survey.c pipeline/survey_beam.c pipeline/survey_center.c
  pipeline/survey_edges.c pipeline/survey_extent.c pipeline/survey_frames.c pipeline/survey_kind.c
  pipeline/survey_padding.c pipeline/survey_saturation.c pipeline/survey_views.c
  prep/center.c prep/correct.c prep/fan.c prep/flat_field.c prep/mirror.c prep/paganin.c
  prep/reframe.c prep/rings.c prep/stripes.c prep/workshop.c
  recon/accuracy.c recon/cgls.c recon/choose.c recon/fbp.c recon/fbp_sum.c recon/holdout.c
  recon/lbfgs.c recon/least_squares.c recon/mlem.c recon/prior.c recon/ramp.c recon/sirt.c
  recon/solver.c recon/solver_options.c recon/subsets.c recon/sums.c recon/tolerance.c recon/tv.c
  recon/view_filter.c
  study/edges.c study/labelling.c study/segment.c study/study.c study/study_device.c
  study/study_input.c study/tessellate.c)
target_include_directories(astra_c_host PRIVATE ../include .)
# Nothing reads errno after arithmetic, or traps on it, and allowing for either stops vectorising.
set(plain_math -fno-math-errno -fno-trapping-math)
# Labels are the same on every device only if all of them round alike.
target_compile_options(astra_c_host PRIVATE ${plain_math} -ffp-contract=off)
set(libraries OpenMP::OpenMP_C Threads::Threads HDF5::HDF5 PkgConfig::ASTRA_C_MODULES astra_c::csv m)
target_link_libraries(astra_c_host PRIVATE ${libraries})
set(parts astra_c_host)

# Makes a file into a string of the library's.
function(embed_text name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  file(CONFIGURE OUTPUT ${name}.c CONTENT "const unsigned char ${name}[] = {${bytes}0};\n")
  target_sources(astra_c_host PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()

embed_text(PAGE_STYLE campaign/page.css)
embed_text(SWEEP_SCRIPT campaign/sweep.js)

# The same sources give the CPU's kernels for each instruction set; cpu/projector.c picks at run time.
function(add_cpu_kernels name)
  add_library(astra_c_${name} OBJECT cpu/gather.c cpu/upright_tiles.c)
  target_include_directories(astra_c_${name} PRIVATE ../include .)
  target_compile_definitions(astra_c_${name} PRIVATE GATHER=gather_${name} UPRIGHT=upright_${name})
  target_compile_options(astra_c_${name} PRIVATE ${plain_math} -fopenmp-simd -ffp-contract=fast ${ARGN})
  set(parts ${parts} astra_c_${name} PARENT_SCOPE)
endfunction()

add_cpu_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_kernels(avx2 -mavx2 -mfma)
  add_cpu_kernels(avx512 -mavx512f -mfma)
endif()

# The runtime is static and cuFFT is loaded on first use, so programs start with neither installed.
if(with_cuda)
  target_compile_definitions(astra_c_host PRIVATE ASTRA_WITH_CUDA)
  list(APPEND parts astra_c_cuda)
  list(APPEND libraries ${CMAKE_DL_LIBS} rt stdc++)
  set(cuda_runtime $<TARGET_FILE:CUDA::cudart_static>)
endif()
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

# For the tests that put their own functions between the library and the system.
set(astra_c_parts ${parts} PARENT_SCOPE)
set(astra_c_objects ${objects} PARENT_SCOPE)
set(astra_c_libraries ${cuda_runtime} ${libraries} PARENT_SCOPE)

add_library(astra_c SHARED ${objects})
target_link_libraries(astra_c PRIVATE ${cuda_runtime} ${libraries})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# OpenMP's threads outlive a call, so the library must stay loaded after a dlclose.
target_link_options(astra_c PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(astra_c PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})

# An archive would show every internal name, and CUDA's runtime, to the program that links it. So it
# holds one object, in which all but the public names are local.
add_custom_command(OUTPUT astra_c.o DEPENDS ${parts} ${objects} COMMAND_EXPAND_LISTS VERBATIM
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o astra_c.o ${objects} ${cuda_runtime}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=astra_* astra_c.o)
add_library(astra_c_static STATIC astra_c.o)
target_link_libraries(astra_c_static PRIVATE ${libraries})
set_target_properties(astra_c_static PROPERTIES OUTPUT_NAME astra_c EXPORT_NAME static)

add_library(astra_c::astra_c ALIAS astra_c)
add_library(astra_c::static ALIAS astra_c_static)
foreach(library astra_c astra_c_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
endforeach()
