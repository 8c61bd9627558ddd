tablecue_library(runtime PUBLIC tablecue_records PRIVATE ${CAF_CORE_LIBRARY} Threads::Threads)
tablecue_library(actors FOLDERS dispatcher scheduler table trigger
  PUBLIC tablecue_runtime tablecue_targets
  PRIVATE tablecue_documents)
