// Reads run.airflow and its like.
