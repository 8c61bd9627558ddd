tablecue_library(alerts SOURCES courier.cpp PUBLIC tablecue_storage)
